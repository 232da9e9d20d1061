#include "forkserver/sandbox/endpoints.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "forkserver/common/syscall_table.h"
#include "forkserver/sandbox/destination.h"
#include "forkserver/sandbox/filter.h"
#include "forkserver/sandbox/landlock.h"
#include "forkserver/sandbox/listener.h"
#include "forkserver/sandbox/socket_rules.h"

/* The 32-bit calls have numbers of their own, and the table does not describe them. */
enum {
    I386_OPEN = 5,
    I386_CREAT = 8,
    I386_SOCKETCALL = 102,
    I386_OPENAT = 295,
    I386_SENDMMSG = 345,
    I386_SOCKET = 359,
    I386_SOCKETPAIR = 360,
    I386_CONNECT = 362,
    I386_SENDTO = 369,
    I386_SENDMSG = 370,
};

/* What becomes of the calls that could lead to one kind of endpoint. */
enum treatment {
    LEFT_TO_LANDLOCK,
    CHECKED,
    REFUSED
};

static void restrict_32_bit_calls(struct filter *filter, enum treatment fifos)
{
    static const int socket_calls[] = {I386_SOCKETCALL, I386_SOCKET,  I386_SOCKETPAIR, I386_CONNECT,
                                       I386_SENDTO,     I386_SENDMSG, I386_SENDMMSG};
    const struct condition is_32_bit = ARCH_IS(AUDIT_ARCH_I386);
    const uint32_t refuse = FAIL_WITH(EACCES);
    for (size_t i = 0; i < COUNT_OF(socket_calls); i++)
        filter_add(filter, refuse, is_32_bit, CALL_IS(socket_calls[i]));
    if (fifos == CHECKED) {
        filter_add(filter, refuse, is_32_bit, CALL_IS(I386_CREAT));
        filter_add(filter, FAIL_WITH(ENOSYS), is_32_bit, CALL_IS(SYS_openat2));
        for (uint32_t mode = O_WRONLY; mode <= O_RDWR; mode++) {
            filter_add(filter, refuse, is_32_bit, CALL_IS(I386_OPEN),
                       ARGUMENT_BITS(1, O_ACCMODE, mode));
            filter_add(filter, refuse, is_32_bit, CALL_IS(I386_OPENAT),
                       ARGUMENT_BITS(2, O_ACCMODE, mode));
        }
    }
    filter_add(filter, SECCOMP_RET_ALLOW, is_32_bit);
}

static void check_opens(struct filter *filter)
{
    for (long call = 0; call < SYSCALL_LIMIT; call++) {
        const struct syscall_row *row = syscall_row(call);
        if (row->files[0].change != CHANGE_CONTENT || !(row->traits & TRAIT_NEW_DESCRIPTOR))
            continue;
        if (row->open_flags)
            filter_add(filter, SECCOMP_RET_ALLOW, CALL_IS(call),
                       ARGUMENT_BITS(row->open_flags - 1, O_ACCMODE, O_RDONLY));
        filter_add(filter, SECCOMP_RET_USER_NOTIF, CALL_IS(call));
    }
}

static void check_addresses(struct filter *filter)
{
    static const int calls[] = {SYS_connect, SYS_sendto, SYS_sendmsg, SYS_sendmmsg};
    /* This is send(), with no address. */
    filter_add(filter, SECCOMP_RET_ALLOW, CALL_IS(SYS_sendto), ARGUMENT_IS(5, 0));
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        filter_add(filter, SECCOMP_RET_USER_NOTIF, CALL_IS(calls[i]));
}

static int apply_filter(enum treatment fifos, enum treatment sockets, int *listener)
{
    struct filter filter = {0};
    filter_refuse_bypasses(&filter);
    restrict_32_bit_calls(&filter, fifos);
    filter_excuse_strict_mode(&filter);
    if (fifos == CHECKED)
        check_opens(&filter);
    if (sockets == CHECKED)
        check_addresses(&filter);
    if (sockets == REFUSED)
        socket_rules_refuse_unix(&filter);
    socket_rules_limit_families(&filter);
    return filter_apply(&filter, listener);
}

int endpoints_close(const struct plan *plan, const struct view *view, int *listener,
                    struct error *error)
{
    int abi = plan->request.landlock_abi;
    bool has_landlock = abi >= LANDLOCK_ABI_REFER;
    int code = has_landlock ? landlock_confine_to_mounts(plan, &view->writable, error) : 0;
    if (code)
        return code;
    /* What Landlock allows in a directory, it allows in the mounts below it. */
    enum treatment fifos = has_landlock && !view->has_real_directories ? LEFT_TO_LANDLOCK : CHECKED;
    enum treatment sockets = abi >= LANDLOCK_ABI_SOCKET_PATHS ? LEFT_TO_LANDLOCK : CHECKED;
    code = apply_filter(fifos, sockets, listener);
    if (code == -EBUSY && fifos == LEFT_TO_LANDLOCK)
        code = apply_filter(fifos, REFUSED, listener);
    return code ? error_set(error, code, "cannot apply a seccomp filter: %s", strerror(-code)) : 0;
}

void endpoints_answer(int listener)
{
    struct notice notice;
    if (listener_receive(listener, &notice))
        listener_answer(listener, &notice,
                        destination_is_foreign(notice.thread, &notice.call) ? -EACCES : NO_ANSWER);
}
