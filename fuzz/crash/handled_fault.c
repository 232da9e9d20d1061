#include "fuzz/crash/handled_fault.h"

#include <string.h>
#include <ucontext.h>

#include "util/alloc.h"
#include "util/file.h"

/* How much stack a handler without unwinding tables may have used. */
#define HANDLER_BYTES (64 * KIB)

static bool is_error(const struct moment *moment)
{
    return signal_is_error(moment->signal.si_signo);
}

bool handled_fault_is_possible(const struct ending *ending)
{
    for (size_t i = 0; i < ending->before.count; i++)
        if (is_error(&ending->before.moments[i]))
            return true;
    return false;
}

/* A signal that a handler sends to itself waits until the handler returns. */
static const struct moment *find_resent(const struct ending *ending)
{
    const struct moment *last = &ending->before.moments[ending->before.count - 1];
    bool same_place = last->registers.rip == ending->moment.registers.rip &&
                      last->registers.rsp == ending->moment.registers.rsp;
    return same_place && moment_is_fault(last) && !moment_is_fault(&ending->moment) ? last : NULL;
}

/* Going outwards, the frames that signals have interrupted match ever older signals. */
static const struct moment *find_by_unwinding(const struct stack *stack,
                                              const struct signal_history *history)
{
    const struct moment *found = NULL;
    size_t older = history->count;
    for (size_t i = 1; i < stack->frames.count; i++) {
        const struct frame *frame = &stack->frames.items[i];
        size_t match = frame->interrupted ? older : 0;
        while (match && history->moments[match - 1].registers.rip != frame->pc)
            match--;
        if (!match)
            continue;
        older = match - 1;
        if (is_error(&history->moments[older]))
            found = &history->moments[older];
    }
    return found;
}

static bool is_blocked(pid_t thread, int signal)
{
    static const char label[] = "\nSigBlk:";
    AUTO_FREE char *path = alloc_format("/proc/%d/status", thread);
    AUTO_FREE char *status = NULL;
    if (file_read(path, MIB, &status, NULL, &(struct error){0}))
        return false;
    const char *line = strstr(status, label);
    return line && (strtoull(line + strlen(label), NULL, 16) & 1ULL << (signal - 1));
}

/* Whether the registers that the kernel saved for the handler lie above `top`. */
static bool has_signal_frame(const struct stack *stack, uint64_t top, const struct moment *moment)
{
    _Static_assert(REG_RIP == REG_RSP + 1, "they are searched for together");
    const uint64_t saved[] = {moment->registers.rsp, moment->registers.rip};
    AUTO_FREE uint8_t *bytes = alloc_zeroed(HANDLER_BYTES, 1);
    size_t size = stack_read(stack, top, bytes, HANDLER_BYTES);
    return memmem(bytes, size, saved, sizeof saved);
}

/* Leaving a handler, by a return or by siglongjmp(), unblocks its signal. So does dying of it. */
static const struct moment *find_by_search(const struct stack *stack, const struct ending *ending)
{
    const struct moment *found = NULL;
    for (size_t i = ending->before.count; i--;) {
        const struct moment *moment = &ending->before.moments[i];
        int signal = moment->signal.si_signo;
        if (!is_error(moment) || (found && found->signal.si_signo == signal) ||
            !has_signal_frame(stack, ending->moment.registers.rsp, moment))
            continue;
        if (signal == ending->moment.signal.si_signo || is_blocked(ending->before.thread, signal))
            found = moment;
    }
    return found;
}

const struct moment *handled_fault_find(const struct stack *stack, const struct ending *ending)
{
    if (!handled_fault_is_possible(ending))
        return NULL;
    const struct moment *found = find_by_unwinding(stack, &ending->before) ?: find_resent(ending);
    return !found && stack->guessed ? find_by_search(stack, ending) : found;
}
