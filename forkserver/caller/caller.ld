/* The caller as one flat image. Its only writable memory is its table. */
#define __ASSEMBLER__
#include "forkserver/caller/table.h"

ENTRY(caller_main)
SECTIONS {
    . = CALLER_BASE;
    .text : { KEEP(*(.text.entry)) *(.text*) *(.rodata*) }
    .eh_frame : { caller_frames = .; KEEP(*(.eh_frame)) LONG(0) }
    ASSERT(. <= CALLER_TABLE, "the caller has outgrown CALLER_CODE_SIZE")
    /DISCARD/ : { *(.note*) *(.comment) *(.data*) *(.bss*) }
}
