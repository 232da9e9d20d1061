/* The agent as one flat image: code and constants, then its private data. */
#include "forkserver/common/abi.h"

ENTRY(agent_entry)
SECTIONS {
    . = AGENT_BASE;
    .text : {
        KEEP(*(.text.entry))
        . = AGENT_MARKS - AGENT_BASE;
        KEEP(*(.text.marks)) *(.text*) *(.rodata*) agent_code_end = .;
    }
    ASSERT(. <= AGENT_LANDINGS, "the agent has outgrown AGENT_CODE_SIZE")
    . = AGENT_BASE + AGENT_CODE_SIZE;
    .data : { *(.data*) agent_data_end = .; }
    /* Each page that a new worker writes costs a fault, so what all of them write lies together. */
    .bss : { *(.bss.[a-zA-Z]*) *(.bss..thread) *(.bss..hot) *(.bss..large) *(.bss) *(COMMON) }
    ASSERT(. <= AGENT_SPARE_PAGE, "the agent has outgrown AGENT_SIZE")
    /DISCARD/ : { *(.note*) *(.eh_frame*) *(.comment) }
}
