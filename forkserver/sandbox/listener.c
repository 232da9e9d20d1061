#include "forkserver/sandbox/listener.h"

#include <linux/seccomp.h>
#include <string.h>
#include <sys/ioctl.h>

/* Newer than the oldest kernel headers that we build with. */
#define SET_FLAGS    SECCOMP_IOW(4, __u64)
#define SYNC_WAKE_UP 1UL

void listener_share_processor(int listener)
{
    ioctl(listener, SET_FLAGS, SYNC_WAKE_UP);
}

bool listener_receive(int listener, struct notice *notice)
{
    struct seccomp_notif request = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request))
        return false;
    *notice = (struct notice){request.id, (pid_t)request.pid, {request.data.nr}};
    memcpy(notice->call.argument, request.data.args, sizeof notice->call.argument);
    return true;
}

void listener_answer(int listener, const struct notice *notice, long result)
{
    struct seccomp_notif_resp response = {.id = notice->id};
    if (result == NO_ANSWER)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (result < 0)
        response.error = (int)result;
    else
        response.val = result;
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}
