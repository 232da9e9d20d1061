/* edge_file.h: an instance's `edges` file: what its queue covers, by module and address. The
 * file `builds` says to which build of each module those addresses belong. */
#pragma once
#include "props/program.h"
#include "util/array.h"

struct covered_edge {
    struct edge edge; /* its locations index `modules` */
    uint32_t inputs;  /* how many inputs in the queue take it */
};

struct edge_file_module {
    char *path;
    uint64_t fingerprint; /* as module_fingerprint() gave it; 0 if the instance does not say */
    bool is_unpacked;     /* the file is a copy of code that a packed program had in memory */
};

/* A zeroed struct is empty. */
struct edge_file {
    ARRAY(struct edge_file_module) modules;
    ARRAY(struct covered_edge) edges;
};

/* Replace both files. `inputs` has `count` numbers, by edge id; zeros are left out. */
int edge_file_write(const char *directory, const struct program *program, const uint32_t *inputs,
                    size_t count, struct error *error);

/* Read them into an empty `file`. Gives -ENOENT if there is no `edges`. */
int edge_file_read(struct edge_file *file, const char *directory, struct error *error);
void edge_file_free(struct edge_file *file);

/* A second pair of files has one run from the target's very start (fuzz/start_up.h). Its edges are
 * read as taken by 0 inputs. */
int edge_file_write_start_up(const char *directory, const struct program *program,
                             const uint32_t *inputs, size_t count, struct error *error);
int edge_file_read_start_up(struct edge_file *file, const char *directory, struct error *error);
void edge_file_remove_start_up(const char *directory);
