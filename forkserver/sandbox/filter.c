#include "forkserver/sandbox/filter.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From Linux 5.19: a signal does not interrupt a call that we have begun to answer. */
#define FLAG_WAIT_KILLABLE (1UL << 5)

static void emit(struct filter *filter, uint16_t operation, uint32_t operand)
{
    array_push(&filter->code, (struct sock_filter)BPF_STMT(operation, operand));
}

void filter_add_rule(struct filter *filter, uint32_t action, const struct condition *conditions,
                     size_t count)
{
    const uint16_t compare = BPF_JMP | BPF_JEQ | BPF_K;
    size_t start = filter->code.count;
    for (size_t i = 0; i < count; i++) {
        emit(filter, BPF_LD | BPF_W | BPF_ABS, conditions[i].offset);
        if (conditions[i].mask != ~0U)
            emit(filter, BPF_ALU | BPF_AND | BPF_K, conditions[i].mask);
        emit(filter, compare, conditions[i].value);
    }
    emit(filter, BPF_RET | BPF_K, action);
    /* A comparison that fails goes on to the next rule. */
    for (size_t i = start; i < filter->code.count; i++)
        if (filter->code.items[i].code == compare)
            filter->code.items[i].jf = (uint8_t)(filter->code.count - i - 1);
    filter->asks |= action == SECCOMP_RET_USER_NOTIF;
}

void filter_refuse_bypasses(struct filter *filter)
{
    filter_add(filter, FAIL_WITH(ENOSYS), DATA_BITS(nr, __X32_SYSCALL_BIT, __X32_SYSCALL_BIT));
    filter_add(filter, FAIL_WITH(ENOSYS), CALL_IS(SYS_io_uring_setup));
}

void filter_excuse_strict_mode(struct filter *filter)
{
    filter_add(filter, FAIL_WITH(0), CALL_IS(SYS_prctl), ARGUMENT_IS(0, PR_SET_SECCOMP),
               ARGUMENT_IS(1, SECCOMP_MODE_STRICT));
    filter_add(filter, FAIL_WITH(0), CALL_IS(SYS_seccomp), ARGUMENT_IS(0, SECCOMP_SET_MODE_STRICT),
               ARGUMENT_IS(1, 0));
}

int filter_apply(struct filter *filter, int *listener)
{
    emit(filter, BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    /* Older kernels would slow a filtered process with a Spectre mitigation. */
    unsigned long flags = SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    if (filter->asks)
        flags |= SECCOMP_FILTER_FLAG_NEW_LISTENER;
    struct sock_fprog program = {(unsigned short)filter->code.count, filter->code.items};
    unsigned long patient = filter->asks ? FLAG_WAIT_KILLABLE : 0;
    int result = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | patient, &program);
    if (result < 0 && errno == EINVAL)
        result = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    int code = result < 0 ? -errno : 0;
    *listener = filter->asks ? result : -1;
    array_free(&filter->code);
    return code;
}
