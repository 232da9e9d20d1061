/* executable.h: the headers of an ELF file that is to be started. */
#pragma once
#include <elf.h>

#include "forkserver/agent/base/agent.h"

struct executable {
    int fd;
    Elf64_Ehdr header;
    Elf64_Phdr segments[32];
    uint64_t alignment;
    struct range span; /* the pages that it takes, by its own addresses */
};

#define each_segment(segment, executable)                                                          \
    for (const Elf64_Phdr *segment = (executable)->segments;                                       \
         segment < (executable)->segments + (executable)->header.e_phnum; segment++)

/* Returns whether `fd` holds an x86-64 program that can be loaded beside the agent. */
bool executable_read(struct executable *executable, int fd);

/* Put the path of its interpreter in `path`, or nothing if it has none. Returns whether it could.
 */
bool executable_interpreter(const struct executable *executable, char *path, size_t capacity);
