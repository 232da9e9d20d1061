/* abi.h: the addresses and offsets that C, assembly, the linker script and generated code share. */
#pragma once

/* Below 2 GiB, so that a 32-bit displacement reaches them, and far above any heap down there. */
#define AGENT_BASE      0x7df00000 /* also the entry point */
#define AGENT_CODE_SIZE 0x40000
#define AGENT_SIZE      0x200000
/* For the system calls of native code (forkserver/call_sites.h). */
#define AGENT_GATE     (AGENT_BASE + 0x40)
#define AGENT_LANDINGS (AGENT_BASE + AGENT_CODE_SIZE - 0x4000)
/* A return to one of these addresses tells a branch tracer which job begins. */
#define AGENT_MARKS      (AGENT_BASE + 0x200)
#define AGENT_MARK_COUNT 256
/* Private, for the tracer's runtime. */
#define AGENT_SPARE_PAGE (AGENT_BASE + AGENT_SIZE - 0x1000)
#define CHANNEL_BASE     0x7e100000

/* The start of struct thread, to which %gs points. */
#define THREAD_SELF    0
#define THREAD_STACK   8
#define THREAD_RSP     16
#define THREAD_RESUME  24
#define THREAD_PENDING 32
#define THREAD_RUNTIME 40 /* five words for the tracer's runtime */

/* Below the stack pointer, a function may use so many bytes without moving it. */
#define RED_ZONE 128

#define FLAG_TRAP           0x100
#define FLAG_ALIGNMENT      0x40000
#define SYSCALL_INSTRUCTION 0x050f
#define SYSCALL_SIZE        2 /* of the instruction */

/* In place of a call's result. The kernel keeps these numbers to itself. */
#define SYSCALL_RESTART   (-512) /* make it again after the signal */
#define SYSCALL_WAITS     (-514) /* the thread waits in it */
#define SYSCALL_ENDS_TURN (-516) /* the result is 0, and other threads come first */
