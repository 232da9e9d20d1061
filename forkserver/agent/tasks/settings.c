#include "forkserver/agent/tasks/settings.h"

#include <linux/prctl.h>
#include <sys/resource.h>

#include "forkserver/agent/base/thread.h"
#include "forkserver/agent/files/descriptors.h"

#define UNDO_LIMIT 16

/* A call that puts a setting back. Its arguments may point to `value`. */
static struct undo {
    struct call call;
    uint64_t value[16];
} undos[UNDO_LIMIT] PLACED(large);
static size_t undo_count;

static bool prepare_prctl_undo(struct undo *undo, int option)
{
    switch (option) {
    case PR_SET_NAME:
        undo->call = (struct call){SYS_prctl, {option, (long)undo->value}};
        return !sys(SYS_prctl, PR_GET_NAME, undo->value);
    case PR_SET_DUMPABLE:
        undo->call = (struct call){SYS_prctl, {option, sys(SYS_prctl, PR_GET_DUMPABLE)}};
        return true;
    case PR_SET_TIMERSLACK:
        undo->call = (struct call){SYS_prctl, {option, sys(SYS_prctl, PR_GET_TIMERSLACK)}};
        return true;
    default:
        return false;
    }
}

/* Fill `undo` for this call. Returns false if it cannot be undone. */
static bool prepare_undo(struct undo *undo, const struct call *call)
{
    const long *argument = call->argument;
    long value = (long)undo->value;
    switch (call->number) {
    case SYS_umask: /* it can only be read by setting it */
        undo->call = (struct call){SYS_umask, {sys(SYS_umask, argument[0])}};
        return sys_call(&undo->call) >= 0;
    case SYS_setrlimit:
    case SYS_prlimit64: {
        bool own = call->number == SYS_setrlimit || !argument[0] || argument[0] == agent.worker;
        long resource = argument[call->number == SYS_prlimit64];
        undo->call = (struct call){SYS_setrlimit, {resource, value}};
        /* CPU time adds up over a worker's runs. */
        return own && (int)resource != RLIMIT_CPU && !sys(SYS_getrlimit, resource, value);
    }
    case SYS_sched_setaffinity:
        undo->call = (struct call){SYS_sched_setaffinity, {0, sizeof undo->value, value}};
        return sys(SYS_sched_getaffinity, 0, sizeof undo->value, value) > 0;
    case SYS_mlock:
    case SYS_mlock2: /* a worker starts with nothing locked */
        undo->call = (struct call){SYS_munlockall};
        return true;
    case SYS_prctl:
        return prepare_prctl_undo(undo, (int)argument[0]);
    default:
        return false;
    }
}

/* Whether an earlier entry puts the same setting back. */
static bool is_repeated(const struct undo *undo)
{
    for (const struct undo *earlier = undos; earlier < undo; earlier++)
        if (earlier->call.number == undo->call.number &&
            (undo->call.number == SYS_umask || earlier->call.argument[0] == undo->call.argument[0]))
            return true;
    return false;
}

static long change_undoably(const struct call *call)
{
    bool can_undo =
        !agent.replacement && undo_count < UNDO_LIMIT && prepare_undo(&undos[undo_count], call);
    if (can_undo && !is_repeated(&undos[undo_count]))
        undo_count++;
    return can_undo ? agent_forward(call) : agent_forward_lasting(call);
}

struct user_ids {
    unsigned user[3], group[3];
    long file_user, file_group;
};

static struct user_ids user_ids(void)
{
    /* An id that is not valid only asks. */
    struct user_ids ids = {.file_user = sys(SYS_setfsuid, -1), .file_group = sys(SYS_setfsgid, -1)};
    sys(SYS_getresuid, &ids.user[0], &ids.user[1], &ids.user[2]);
    sys(SYS_getresgid, &ids.group[0], &ids.group[1], &ids.group[2]);
    return ids;
}

/* Many programs drop privileges that they never had, which changes nothing. */
static long change_user(const struct call *call)
{
    struct user_ids before = user_ids();
    long result = agent_forward(call);
    struct user_ids after = user_ids();
    if (memcmp(&before, &after, sizeof before) != 0)
        agent_note_lasting(call);
    return result;
}

long settings_change(const struct call *call)
{
    if (call->number == SYS_arch_prctl) /* %gs is the agent's */
        return -EPERM;
    if (call->number == SYS_sched_setaffinity && !agent.runtime) /* Intel PT traces one CPU */
        return 0;
    if (thread_borrows_memory())
        return agent_forward(call);
    if (call->number == SYS_prctl && (int)call->argument[0] == PR_SET_NO_NEW_PRIVS &&
        sys(SYS_prctl, PR_GET_NO_NEW_PRIVS))
        return agent_forward(call);
    descriptors_make_real(); /* the umask, the limits and the user bear on files */
    return syscall_effect(call) == EFFECT_USER ? change_user(call) : change_undoably(call);
}

void settings_reset(void)
{
    while (undo_count) {
        const struct call *undo = &undos[--undo_count].call;
        if (sys_call(undo) < 0) /* a hard limit cannot be raised again */
            agent_note_lasting(undo);
    }
}
