/* embed.h: puts a file into the executable. */
#pragma once
#include "util/base.h"

/* Define `static struct bytes name(void)`, the content of `path` with a NUL after it. The path
 * is relative to the source or the build directory; make the object depend on the file. */
#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n.balign 16\n" #name "_start: .incbin \"" path "\"\n" #name      \
            "_end: .byte 0\n.popsection");                                                         \
    extern const uint8_t name##_start[] __attribute__((visibility("hidden")));                     \
    extern const uint8_t name##_end[] __attribute__((visibility("hidden")));                       \
    static struct bytes name(void)                                                                 \
    {                                                                                              \
        return (struct bytes){name##_start, (uintptr_t)name##_end - (uintptr_t)name##_start};      \
    }
