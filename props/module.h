/* module.h: one ELF file of the program. Addresses are ELF virtual addresses.
 *
 * Opening reads only the program headers. Relocations and symbols are indexed on first use, even
 * through a const pointer, so one module is for one thread. Section headers are never required. */
#pragma once
#include "util/array.h"
#include "util/error.h"

/* A PT_LOAD segment. Segments lie below 2^48 and do not overlap. */
struct segment {
    uint64_t start, end;
    uint64_t offset;    /* of `start` in the file */
    struct bytes bytes; /* what the file holds of it; the rest is zero in memory */
    bool writable, executable;
};

struct module {
    uint32_t index; /* in its program */
    char *path;
    const char *content; /* where its bytes are read from: `path`, unless that is pinned */
    const char *name;    /* the base name of the file */
    bool traced;
    uint64_t unpacked; /* 0, or the key of code that no file holds: nothing is at its `path` */

    struct Elf *elf;                /* libelf's handle; it holds no descriptor */
    ARRAY(struct segment) segments; /* ascending */
    uint64_t entry;                 /* 0 if there is none */
    const char *interpreter;        /* NULL for a static program, and for most libraries */
    const char *soname;             /* or NULL */
    bool fixed_address;             /* not position-independent */
    bool is_static;                 /* it needs neither an interpreter nor a library */
    struct bytes dynamic;           /* the dynamic segment, or empty */
    uint64_t eh_frame_header;       /* the address of the unwinder's index, or 0 */
    uint64_t fingerprint;           /* private to module_fingerprint() */
    struct symbols *symbols;        /* private to symbols.c */
    struct debug_index *debug;      /* private to debug_file.c and source.c */
};

/* Open a file apart from any program. Gives -ENOEXEC if it is not an x86-64 ELF program or library,
 * or is damaged past use. */
int module_open(struct module **module, const char *path, struct error *error);
/* The same for the file that was at `path`, and is now at `content`, which is borrowed. */
int module_open_moved(struct module **module, const char *path, const char *content,
                      struct error *error);
void module_close(struct module *module);

/* A hash of all that is loaded from the file, by which one build is told from another. Stripping
 * does not change it. It is never 0. */
uint64_t module_fingerprint(struct module *module);

/* Whether it is a program, and no library. */
bool module_is_program(const struct module *module);

/* Whether Go's linker has had a hand in it. */
bool module_is_go(const struct module *module);

/* The segment that holds `address`, or NULL. */
const struct segment *module_segment(const struct module *module, uint64_t address);
/* Whether `address` lies in an executable segment. */
bool module_is_code(const struct module *module, uint64_t address);

/* The file's bytes from `address` to the end of their segment, not relocated; empty if none. */
struct bytes module_bytes(const struct module *module, uint64_t address);
/* Copy `size` of them to `out`, if there are that many. */
bool module_read(const struct module *module, uint64_t address, void *out, size_t size);
/* The NUL-terminated string at `address`, or NULL. */
const char *module_string(const struct module *module, uint64_t address);

/* The value of the first dynamic entry with this DT_* tag, or 0. */
uint64_t module_dynamic(const struct module *module, int64_t tag);
