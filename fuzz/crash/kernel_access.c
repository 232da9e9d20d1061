#include "fuzz/crash/kernel_access.h"

#include <errno.h>
#include <limits.h>
#include <sys/socket.h>

#include "forkserver/common/syscall_buffers.h"
#include "forkserver/tracee.h"

void kernel_access_await(const struct tracee_stop *stop)
{
    stop->tracee->returns |= syscall_buffer(&stop->call).form != BUFFER_NONE;
}

void kernel_access_list_add(kernel_access_list *list, pid_t thread, const struct call *call,
                            long result)
{
    struct syscall_buffer buffer = syscall_buffer(call);
    if (buffer.form == BUFFER_NONE || (result <= 0 && result != -EFAULT))
        return;
    if (buffer.form == BUFFER_MESSAGE) {
        struct msghdr message = {0};
        tracee_read(thread, buffer.address, &message, sizeof message);
        buffer.address = (uint64_t)message.msg_iov;
        buffer.length = message.msg_iovlen;
    }
    uint64_t left = result < 0 ? UINT64_MAX : (uint64_t)result;
    size_t count = buffer.form == BUFFER_BYTES ? 1 : MIN(buffer.length, IOV_MAX);
    for (size_t i = 0; i < count && left; i++) {
        struct iovec part = {(void *)buffer.address, buffer.length};
        if (buffer.form != BUFFER_BYTES &&
            !tracee_read(thread, buffer.address + i * sizeof part, &part, sizeof part))
            return;
        uint64_t used = MIN(left, part.iov_len);
        array_push(list, (struct kernel_access){(uint64_t)part.iov_base, part.iov_len, used,
                                                buffer.is_written});
        left -= used;
    }
}
