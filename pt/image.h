/* image.h: the code that a trace ran through, by address, and which branches in it are edges. */
#pragma once
#include "props/instruction.h"
#include "props/layout.h"

/* The module of an edge's end in raw code, whose location holds the low 48 bits of its address. */
#define IMAGE_RAW_MODULE 0xffff

/* Zeroed but for `program`, it is empty. */
struct image {
    struct program *program;
    ARRAY(struct image_region) regions; /* ascending */
    ARRAY(struct image_rewrite {
        uint64_t address;
        struct bytes code; /* owned */
    })
    rewrites;         /* the latest last */
    uint64_t version; /* changes with either */
};

struct image_region {
    struct mapping mapping; /* without its path */
    struct bytes raw;       /* code that belongs to no module, and is traced */
    int memory;             /* a process's memory to read from, or -1 */
    uint8_t *copy;          /* of that memory, a page at a time */
    bool *page_copied;
};

/* Forget all code. */
void image_clear(struct image *image);

/* Each of these replaces any code that is in the way. */

/* Code that must outlive the image. */
void image_add_raw(struct image *image, struct bytes code, uint64_t address);

/* The executable segments of `module`, loaded `bias` above their own addresses. */
void image_add_module(struct image *image, struct module *module, uint64_t bias);

/* The executable mappings of a process. New ones are read from `memory`, its /proc/PID/mem, or from
 * their modules' files if that is -1. Code that the process can rewrite and that has no file is
 * left unreadable. */
void image_add_layout(struct image *image, const struct layout *layout, int memory);

bool image_has_module_at(const struct image *image, uint64_t address);

/* The process now has `code` at `address`. Returns whether that changes any module's. */
bool image_rewrite(struct image *image, uint64_t address, struct bytes code);
void image_undo_rewrites(struct image *image);

/* Whether image_add_layout() would take any code away. */
bool image_conflicts(const struct image *image, const struct layout *layout);

/* Copy up to `size` bytes, and return how many there were. */
size_t image_read(struct image *image, uint64_t address, uint8_t *out, size_t size);

/* Decode the instruction at `address`. False if it is unreadable or invalid. */
bool image_flow(struct image *image, uint64_t address, struct flow *flow);

/* Whether `flow`, that of the instruction at `address`, is a PLT jump. */
bool image_is_plt_jump(const struct image *image, uint64_t address, const struct flow *flow);

/* The id of an edge, or EDGE_NONE unless both of its ends are traced. */
uint32_t image_edge(struct image *image, uint64_t branch, uint64_t destination);

/* An address from its low 48 bits. */
static inline uint64_t image_canonical(uint64_t address)
{
    return (uint64_t)((int64_t)(address << 16) >> 16);
}
