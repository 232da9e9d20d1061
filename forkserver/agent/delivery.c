#include "forkserver/agent/delivery.h"

#include "forkserver/agent/base/identity.h"
#include "forkserver/agent/base/vectors.h"
#include "forkserver/agent/tasks/signals.h"
#include "forkserver/agent/worker.h"

#define FLAG_DIRECTION 0x400

/* Labels in entry.S. */
extern const uint8_t agent_resume_tail[], agent_resume_jump[], sys_copy_move[], sys_copy_done[];
extern const uint8_t agent_forward_check[], agent_forward_call[], agent_forward_restart[];

struct frame {
    uint64_t restorer;
    struct context context;
    siginfo_t info;
};

static bool between(uint64_t address, const uint8_t *first, const uint8_t *last)
{
    return address >= (uint64_t)first && address <= (uint64_t)last;
}

static bool has_handler(int number)
{
    uint64_t handler = thread_self()->actions->of[number].handler;
    return handler != (uint64_t)SIG_DFL && handler != (uint64_t)SIG_IGN;
}

/* Give a signal back to the kernel, which holds it while it is blocked. */
static void put_back(int number, const siginfo_t *info)
{
    struct thread *self = thread_self();
    if (FAULT_SIGNALS & SIGNAL_BIT(number))
        turn_self()->held |= SIGNAL_BIT(number);
    else if (sys(SYS_rt_tgsigqueueinfo, self->pid, self->pid, number, info) < 0)
        sys(SYS_tkill, self->pid, number);
}

static bool pending_is_blocked(const struct thread *self)
{
    return turn_self()->mask & SIGNAL_BIT(self->pending) && !self->pending_unmasked;
}

void delivery_check_fatal(void)
{
    struct thread *self = thread_self();
    int number = self->pending;
    if (number && self->actions->of[number].handler == (uint64_t)SIG_DFL &&
        signals_kill_by_default(number) && !pending_is_blocked(self)) {
        self->pending = 0;
        worker_killed(number);
    }
}

static bool is_on(stack_t stack, uint64_t rsp)
{
    return rsp - (uint64_t)stack.ss_sp < stack.ss_size;
}

/* A handler can be left without a trace, by longjmp() or an exception. The stack pointer then goes
 * above its frame, and is unlikely to come back below it with the frame still whole. */
static bool is_in_fault_handler(uint64_t rsp)
{
    const struct handled_fault *fault = &turn_self()->fault;
    const struct frame *frame = (const struct frame *)fault->frame;
    struct registers saved;
    return fault->signal && rsp <= fault->frame &&
           (!fault->stack.ss_size || is_on(fault->stack, rsp)) &&
           !sys_copy(&saved, &frame->context.registers, sizeof saved) &&
           !memcmp(&saved, &fault->registers, sizeof saved);
}

/* Whether this is glibc's siglongjmp(), putting back the mask from before the fault. A handler that
 * only unblocks signals must not be taken for that, or its crash would be lost. */
static bool jumps_out(const struct call *call)
{
    struct {
        int mask_was_saved;
        uint64_t mask;
    } end; /* of a sigjmp_buf */
    long address = call->argument[1] - (long)sizeof end.mask;
    return call->number == SYS_rt_sigprocmask && (int)call->argument[0] == SIG_SETMASK &&
           call->argument[1] && !call->argument[2] &&
           !sys_copy(&end, (void *)address, sizeof end) && end.mask_was_saved == 1 &&
           end.mask == turn_self()->fault.mask;
}

void delivery_follow_handler(const struct call *call, uint64_t rsp)
{
    if (!is_in_fault_handler(rsp) || jumps_out(call))
        turn_self()->fault.signal = 0;
}

/* Of several processes, the first that crashes counts. */
static _Noreturn void die_at(struct fault_site site, int number)
{
    if (!REPORTS->child_signal)
        REPORTS->site = site;
    worker_killed(number);
}

void delivery_check_exit(uint64_t rsp)
{
    if (!is_in_fault_handler(rsp))
        return;
    die_at(turn_self()->fault.site, turn_self()->fault.signal);
}

/* Remember a fault or abort() that goes to a handler, unless that of an earlier one caused it. */
static void note_handled(const struct frame *frame, const struct frame *placed,
                         struct fault_site site)
{
    const siginfo_t *info = &frame->info;
    const struct context *context = &frame->context;
    bool aborts = info->si_signo == SIGABRT && info->si_code == SI_TKILL;
    if ((!site.instruction && !aborts) || is_in_fault_handler(context->registers.rsp))
        return;
    stack_t stack = is_on(context->stack, (uint64_t)placed) ? context->stack : (stack_t){0};
    turn_self()->fault = (struct handled_fault){
        .signal = info->si_signo,
        .frame = (uint64_t)placed,
        .stack = stack,
        .mask = context->mask,
        .registers = context->registers,
        .site = site,
    };
}

/* Start the target's handler as the kernel would. `context` has the target's registers, and
 * `site` is zero unless the signal is a fault. */
static _Noreturn void enter_handler(int number, const siginfo_t *info,
                                    const struct context *context, struct fault_site site)
{
    struct thread *self = thread_self();
    struct action action = self->actions->of[number];
    struct registers registers = context->registers;
    struct frame frame = {action.restorer, *context, *info};
    frame.context.stack = signals_altstack(registers.rsp);
    frame.context.mask = turn_self()->mask;
    if (info->si_code <= 0 && info->si_pid == agent.worker)
        frame.info.si_pid = (int)identity_shown(agent.worker);

    uint64_t top = registers.rsp - RED_ZONE;
    if (action.flags & SA_ONSTACK && !(frame.context.stack.ss_flags & (SS_DISABLE | SS_ONSTACK)))
        top = (uint64_t)turn_self()->altstack.ss_sp + turn_self()->altstack.ss_size;
    if (turn_self()->altstack.ss_flags & ALTSTACK_AUTODISARM)
        turn_self()->altstack = (stack_t){.ss_flags = SS_DISABLE};
    size_t vectors_size = vectors_frame_size(context->vectors);
    top = (top - vectors_size) & ~(uint64_t)63;
    frame.context.vectors = (void *)top;
    struct frame *placed = (struct frame *)(((top - sizeof frame) & ~(uint64_t)15) - 8);
    note_handled(&frame, placed, site);
    if (sys_copy((void *)top, context->vectors, vectors_size) ||
        sys_copy(placed, &frame, sizeof frame))
        worker_killed(SIGSEGV);

    registers.rdi = (uint64_t)number;
    registers.rsi = (uint64_t)&placed->info;
    registers.rdx = (uint64_t)&placed->context;
    registers.rax = 0;
    registers.rsp = (uint64_t)placed;
    registers.rip = action.handler;
    registers.flags &= ~(uint64_t)(FLAG_TRAP | FLAG_DIRECTION);
    turn_self()->mask |= action.mask | (action.flags & SA_NODEFER ? 0 : SIGNAL_BIT(number));
    if (action.flags & SA_RESETHAND) {
        action.handler = (uint64_t)SIG_DFL;
        signals_set_action(number, action);
    }
    signals_apply_mask();
    agent_continue(&registers);
}

void delivery_return(struct registers *registers)
{
    struct context context;
    if (sys_copy(&context, (void *)registers->rsp, sizeof context))
        worker_killed(SIGSEGV);
    if (registers->rsp - offsetof(struct frame, context) == turn_self()->fault.frame)
        turn_self()->fault.signal = 0;
    *registers = context.registers;
    if (context.vectors)
        vectors_load_frame(context.vectors);
    turn_self()->altstack = context.stack;
    turn_self()->altstack.ss_flags &= ~SS_ONSTACK;
    turn_self()->mask = context.mask;
    signals_apply_mask();
}

/* Deliver the pending signal here if this is the place for it; otherwise step on. */
static void step(struct context *context)
{
    struct thread *self = thread_self();
    struct registers *registers = &context->registers;
    registers->flags &= ~(uint64_t)FLAG_TRAP;
    if (agent_holds_code(registers->rip)) {
        if (between(registers->rip, agent_resume_tail, agent_resume_jump))
            registers->flags |= FLAG_TRAP;
        return;
    }
    delivery_check_fatal();
    if (agent.runtime && !agent.runtime->locate(registers, false)) {
        registers->flags |= FLAG_TRAP;
        return;
    }
    int number = self->pending;
    siginfo_t info = self->pending_info;
    bool blocked = pending_is_blocked(self);
    self->pending = 0;
    if (blocked)
        put_back(number, &info);
    else if (has_handler(number))
        enter_handler(number, &info, context, (struct fault_site){0});
    vectors_load_frame(context->vectors);
    signals_apply_mask();
    agent_continue(registers);
}

static void catch_sent(int number, const siginfo_t *info, struct context *context)
{
    struct thread *self = thread_self();
    bool unmasked = context->mask & SIGNAL_BIT(number);
    context->mask = ~FAULT_SIGNALS;
    if (self->pending) {
        put_back(number, info);
        return;
    }
    self->pending = number;
    self->pending_info = *info;
    self->pending_unmasked = unmasked;
    if (between(context->registers.rip, agent_forward_check, agent_forward_call))
        context->registers.rip = (uint64_t)agent_forward_restart;
    step(context);
}

static _Noreturn void catch_fault(int number, siginfo_t *info, struct context *context)
{
    struct thread *self = thread_self();
    struct registers *registers = &context->registers;
    uint64_t rip = registers->rip;
    if (rip == (uint64_t)agent_resume_jump) /* to an address that is not canonical */
        registers->rip = self->resume;
    bool bad_jump = rip == (uint64_t)info->si_addr && number == SIGSEGV;
    struct fault_site site = {bad_jump ? 1 : rip, registers->rsp};
    if (!has_handler(number) || turn_self()->mask & SIGNAL_BIT(number) ||
        agent_holds_code(registers->rip))
        die_at(is_in_fault_handler(registers->rsp) ? turn_self()->fault.site : site, number);
    if (agent.runtime)
        agent.runtime->locate(registers, true);
    if (self->pending)
        registers->flags &= ~(uint64_t)FLAG_TRAP;
    if ((uint64_t)info->si_addr == rip)
        info->si_addr = (void *)registers->rip;
    enter_handler(number, info, context, site);
}

void delivery_catch(int number, siginfo_t *info, struct context *context)
{
    struct thread *self = thread_self();
    bool fault = FAULT_SIGNALS & SIGNAL_BIT(number) && info->si_code > 0;
    bool stepping = number == SIGTRAP && info->si_code == TRAP_TRACE && self->pending;
    if (fault && !stepping && context->registers.rip == (uint64_t)sys_copy_move) {
        context->registers.rip = (uint64_t)sys_copy_done;
        return;
    }
    /* Whether we return or not, the mask that was last set is no longer known to hold. */
    self->real_mask = UINT64_MAX;
    if (stepping)
        step(context);
    else if (fault)
        catch_fault(number, info, context);
    else
        catch_sent(number, info, context);
}
