#include "forkserver/agent/traps.h"

#include <linux/audit.h>

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/base/vectors.h"
#include "forkserver/agent/delivery.h"
#include "forkserver/agent/syscalls.h"
#include "forkserver/agent/tasks/ticker.h"

#define CODE_USER_DISPATCH 2

void traps_enter(struct registers *registers)
{
    syscalls_handle(registers);
    agent_resume(registers, registers->rip);
}

/* Resuming directly saves the second kernel entry that sigreturn would cost. */
static _Noreturn void catch_syscall(const siginfo_t *info, struct context *context)
{
    struct registers *r = &context->registers;
    vectors_load_frame(context->vectors);
    if (info->si_arch == AUDIT_ARCH_X86_64)
        traps_enter(r);
    __asm__ volatile("int $0x80"
                     : "+a"(r->rax)
                     : "b"(r->rbx), "c"(r->rcx), "d"(r->rdx), "S"(r->rsi), "D"(r->rdi)
                     : "memory", "r8", "r9", "r10", "r11");
    agent_resume(r, r->rip);
}

/* Returns whether the fault came from the trap on rdtsc. */
static bool catch_rdtsc(struct registers *registers)
{
    size_t size = world_tick_instruction(chance_host(), (long)registers->rip);
    if (size)
        chance_read_ticks(registers, size == RDTSCP_SIZE);
    registers->rip += size;
    return size;
}

static void catch_tick(struct context *context)
{
    struct registers *registers = &context->registers;
    if (!ticker_ends_turn() || agent_holds_code(registers->rip) || thread_self()->pending ||
        thread_turns()->alive == 1)
        return;
    vectors_load_frame(context->vectors);
    thread_self()->real_mask = UINT64_MAX;
    syscalls_yield(registers, TICK_NS);
    agent_continue(registers);
}

void traps_catch(int number, siginfo_t *info, void *context)
{
    if (ticker_is_tick(info)) {
        catch_tick(context);
        return;
    }
    if (number == SIGSYS && info->si_code == CODE_USER_DISPATCH)
        catch_syscall(info, context);
    if (number == SIGSEGV && info->si_code == SI_KERNEL &&
        catch_rdtsc(&((struct context *)context)->registers))
        return;
    delivery_catch(number, info, context);
}
