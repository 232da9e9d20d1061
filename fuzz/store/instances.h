/* instances.h: reads an output directory, whether or not its instances are running. */
#pragma once
#include "fuzz/store/stats.h"

struct instance {
    char *directory;
    struct stats stats;
};
typedef ARRAY(struct instance) instance_list;

/* The instances in `directory`, by name; it may also be one instance's own directory. Having
 * none, or one of a later format than this version knows, is an error. */
int instances_read(instance_list *instances, const char *directory, struct error *error);
void instances_free(instance_list *instances);

/* What an instance fuzzes. One allocation, which the caller frees. */
struct instance_target {
    const char *working_directory; /* "" if afl-fuzz wrote the instance */
    const char *argv[];            /* NULL-terminated */
};

/* NULL if the instance does not say. */
struct instance_target *instance_read_target(const char *directory);
