/* program.h: the modules of one target, and the dense numbering of its edges. */
#pragma once
#include "props/wrappers.h"
#include "util/error.h"

/* A place in the program that does not depend on where modules are loaded: the module's index
 * above bit 48, and the ELF virtual address below. */
typedef uint64_t location;

static inline location location_make(uint32_t module, uint64_t address)
{
    return (uint64_t)module << 48 | address;
}

static inline uint32_t location_module(location place)
{
    return (uint32_t)(place >> 48);
}

static inline uint64_t location_address(location place)
{
    return place & (((uint64_t)1 << 48) - 1);
}

/* A conditional branch going one way, or an indirect jump or call landing. */
struct edge {
    location branch, destination;
};

struct program;
struct module; /* props/module.h */
struct pins;   /* props/pins.h */

/* `traced` is a NULL-terminated list of the module names to trace (--module). If it is NULL or
 * empty, every module is traced except the language runtimes. A name is a path, a base name or a
 * soname, and may stop short at a dot: "libz" and "libz.so.1" both name libz.so.1.2.13. */
struct program *program_create(const char *const *traced);
void program_destroy(struct program *program);

/* Unless it was given names, leave the system's shells and utilities untraced too, but for
 * `parsers`; and the interpreters in `couriers`. For before any code is traced. */
void program_spare_wrappers(struct program *program, const struct wrapper_set *parsers,
                            const struct wrapper_set *couriers);

/* From now on, take modules as `pins` has them. That is borrowed, and may be NULL. */
void program_use_pins(struct program *program, struct pins *pins);

/* The module for the ELF file at `path`, opened on first sight. Owned by the program. */
int program_open_module(struct program *program, const char *path, struct module **module,
                        struct error *error);
/* The same for a file that a process has mapped, or NULL if it cannot be opened. It makes no system
 * call after the first sight, and keeps its answer when the file is later deleted or replaced. */
struct module *program_mapped_module(struct program *program, const char *path, uint64_t inode,
                                     bool deleted);
/* The module that props/unpacked.h has added under `key`, or NULL. */
struct module *program_find_unpacked(const struct program *program, uint64_t key);
/* Add one from a copy of the ELF file `content`. Gives NULL if that is damaged, or one too many. */
struct module *program_add_unpacked(struct program *program, uint64_t key, const char *path,
                                    struct bytes content);
struct module *program_module(const struct program *program, uint32_t index);
uint32_t program_module_count(const struct program *program);
/* The first name given to program_create() that no module so far has, or NULL. */
const char *program_unmatched_name(const struct program *program);

/* The id of `edge`, the next free one on first sight. A tracer may number an edge before any run
 * takes it. Past EDGE_LIMIT (props/counts.h) edges, every new one gives EDGE_NONE. */
#define EDGE_NONE UINT32_MAX
uint32_t program_edge_id(struct program *program, struct edge edge);
/* The same without numbering it: EDGE_NONE if it has no id yet. */
uint32_t program_find_edge(const struct program *program, struct edge edge);
struct edge program_edge(const struct program *program, uint32_t id);
uint32_t program_edge_count(const struct program *program);
