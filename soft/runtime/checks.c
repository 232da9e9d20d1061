#include "soft/runtime/checks.h"

#include <linux/sched.h>
#include <sys/socket.h>

#include "forkserver/common/syscall_buffers.h"
#include "forkserver/heap/fast/shadow.h"
#include "soft/runtime/bounds.h"
#include "soft/runtime/routines.h"

#define FLAG_DIRECTION 0x400
#define VFORK_DEPTH    (128 * KIB) /* of the stack that a child may have used */

long checks_start(void)
{
    if (!SOFT_ORDERS->checks)
        return 0;
    long result =
        sys(SYS_mmap, SHADOW_ADDRESS, SHADOW_SIZE, PROT_READ | PROT_WRITE, SHADOW_MAP_FLAGS, -1, 0);
    if (result >= 0) /* too late to be a part of the snapshot */
        agent_replace_worker(REPLACE_LARGE);
    return result == -EEXIST ? 0 : MIN(result, 0);
}

void checks_enter(const struct check_gate *gate, struct registers *registers)
{
    struct accessor accessor = {ACTOR_INSTRUCTION, gate->gate.from, registers->rsp,
                                .may_unwind = gate->may_unwind};
    uint64_t value;
    switch (gate->gate.index) {
    case TASK_ROUTINE:
        routines_check(gate->size, gate->gate.from, registers);
        break;
    case TASK_ACCESS:
        bounds_check_access(&accessor, log_address(gate->operand, registers), gate->size,
                            gate->writes);
        break;
    case TASK_REPEAT:
        value = MIN(registers->rcx, (uint64_t)1 << 48) * gate->size;
        bounds_check_range(&accessor,
                           log_address(gate->operand, registers) -
                               (registers->flags & FLAG_DIRECTION ? value - gate->size : 0),
                           value, gate->writes);
        break;
    case TASK_BAD_FREE:
        bounds_note_bad_free(registers->rdi, registers->rsi, registers->rsp);
        break;
    default:
        value = log_address(gate->operand, registers);
        if (gate->operand.type == OPERAND_MEMORY)
            sys_copy(&value, (void *)value, sizeof value);
        /* An unwinder lands on the return address, and pops that. */
        bounds_clear_frames(registers->rsp, value + sizeof value);
    }
}

static void check_vector(const struct accessor *kernel, struct syscall_buffer buffer, uint64_t left)
{
    struct iovec part;
    for (uint64_t i = 0; i < buffer.length && left &&
                         !sys_copy(&part, (struct iovec *)buffer.address + i, sizeof part);
         i++) {
        bounds_check_range(kernel, (uint64_t)part.iov_base, MIN(part.iov_len, left),
                           buffer.is_written);
        left -= MIN(part.iov_len, left);
    }
}

void checks_follow_call(const struct call *call, long result, const struct registers *registers)
{
    if (!SOFT_ORDERS->checks || result <= 0)
        return;
    if (call->number == SYS_vfork || (call->number == SYS_clone && call->argument[0] & CLONE_VFORK))
        bounds_clear_frames(registers->rsp - VFORK_DEPTH, registers->rsp);
    struct syscall_buffer buffer = syscall_buffer(call);
    const struct accessor kernel = {ACTOR_KERNEL, registers->rip - SYSCALL_SIZE, registers->rsp};
    struct msghdr message;
    if (buffer.form == BUFFER_MESSAGE &&
        !sys_copy(&message, (void *)buffer.address, sizeof message))
        buffer = (struct syscall_buffer){BUFFER_VECTOR, buffer.is_written,
                                         (uint64_t)message.msg_iov, message.msg_iovlen};
    if (buffer.form == BUFFER_VECTOR)
        check_vector(&kernel, buffer, (uint64_t)result);
    else if (buffer.form == BUFFER_BYTES)
        bounds_check_range(&kernel, buffer.address, MIN(buffer.length, (uint64_t)result),
                           buffer.is_written);
}
