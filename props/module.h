/* module.h: one ELF file of the program. */
#pragma once
#include "util/error.h"

struct module {
    uint32_t index; /* in its program */
    char *path;
    const char *name; /* the base name of the file */
    bool traced;
};

/* Whether `jmp *slot(%rip)` is a PLT jump: `slot`, an ELF virtual address, has a JUMP_SLOT,
 * GLOB_DAT or IRELATIVE relocation. */
bool module_is_plt_slot(const struct module *module, uint64_t slot);
