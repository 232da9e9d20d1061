/* loaded.h: the ELF files that a tracee has mapped, as it sees them. */
#pragma once
#include <sys/types.h>

#include "props/module.h"
#include "props/pins.h"

struct loaded_file {
    struct module *module;
    uint64_t bias; /* address in the process minus ELF virtual address */
    char *content; /* where we read it */
};
typedef ARRAY(struct loaded_file) loaded_list;

/* Append those that are not in `files` yet. `pins` may be NULL. */
void loaded_update(loaded_list *files, pid_t tid, const struct pins *pins);
void loaded_clear(loaded_list *files);
