/* edge_file.h: an instance's `edges` file: what its queue covers, by module and address. */
#pragma once
#include "props/program.h"
#include "util/array.h"

struct covered_edge {
    struct edge edge; /* its locations index `modules` */
    uint32_t inputs;  /* how many inputs in the queue take it */
};

/* A zeroed struct is empty. */
struct edge_file {
    ARRAY(char *) modules; /* paths */
    ARRAY(struct covered_edge) edges;
};

/* Replace `directory`/edges. `inputs` has `count` numbers, by edge id; zeros are left out. */
int edge_file_write(const char *directory, const struct program *program, const uint32_t *inputs,
                    size_t count, struct error *error);

/* Read `directory`/edges into an empty `file`. Gives -ENOENT if there is none. */
int edge_file_read(struct edge_file *file, const char *directory, struct error *error);
void edge_file_free(struct edge_file *file);
