/* layout.h: where the modules lie in one process. */
#pragma once
#include "props/program.h"
#include "util/array.h"

/* One line of /proc/PID/maps. */
struct mapping {
    uint64_t start, end;
    uint64_t offset;
    uint64_t device, inode; /* both 0 for anonymous memory */
    int protection;         /* PROT_* */
    bool shared;
    /* Newlines are unescaped, and the kernel's " (deleted)" stays at the end. */
    char *path;            /* "" for anonymous memory, or a name such as "[stack]" */
    struct module *module; /* set for the code of ELF files that could be opened, or unpacked.h */
    uint64_t bias;         /* with a module: address in the process minus ELF virtual address */
};

struct layout {
    ARRAY(struct mapping) mappings; /* ascending */
};

/* Replace `layout` by the mappings in `text`, opening their modules in `program` unless that is
 * NULL. The text may come from a target: lines that make no sense are skipped. */
void layout_parse(struct layout *layout, struct program *program, const char *text);
/* The same for the live process `pid`. */
int layout_read(struct layout *layout, struct program *program, int pid, struct error *error);
void layout_free(struct layout *layout);

/* The mapping that holds `address`, or NULL. */
const struct mapping *layout_find(const struct layout *layout, uint64_t address);

/* Whether no file can be opened for `mapping`, though it is the program's memory: it is anonymous,
 * a memfd, or a file that has been deleted. */
bool mapping_has_no_file(const struct mapping *mapping);

/* Whether `address`, inside `mapping` (which may be NULL), lies in an executable segment of a
 * traced module; if so, `*place` says where. */
bool mapping_locate(const struct mapping *mapping, uint64_t address, location *place);
