/* memory_image.h: makes an ELF file of code that lies only in a process's memory. */
#pragma once
#include <elf.h>

#include "props/layout.h"

/* The plan of such a file. */
struct memory_image {
    int memory; /* /proc/PID/mem; borrowed */
    Elf64_Ehdr header;
    ARRAY(Elf64_Phdr) segments;  /* of every type */
    uint64_t bias;               /* address in the process minus ELF virtual address */
    const struct mapping *first; /* which holds the headers; NULL if those are made up */
};

/* Look for the headers of a wholly loaded program or library whose code is in `code`, which is one
 * of the mappings of `layout`. */
bool memory_image_find(struct memory_image *image, const struct layout *layout,
                       const struct mapping *code, int memory);
/* Plan a file in which `code` starts at 0x1000, followed by the constants that lie after it. */
void memory_image_make_up(struct memory_image *image, const struct layout *layout,
                          const struct mapping *code, int memory);
void memory_image_free(struct memory_image *image);

/* A hash of the headers and of the segments that a program does not write to. */
uint64_t memory_image_hash(const struct memory_image *image);

/* The file, which the caller frees. Pointers into the image are as they were before relocation,
 * and other data as the process has it now. */
uint8_t *memory_image_build(const struct memory_image *image, size_t *size);
