#include "forkserver/common/privileges.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/prctl.h>
#include <string.h>

#define UNCHANGED UINT32_MAX

void privileges_init(struct privileges *privileges, uint32_t user, uint32_t group)
{
    *privileges =
        (struct privileges){user, .user = {user, user, user}, .group = {group, group, group}};
}

void privileges_copy(struct privileges *to, const struct privileges *from)
{
    memcpy(to, from, offsetof(struct privileges, root.path) + from->root.length + 1);
}

static bool is_privileged(const struct privileges *privileges)
{
    uint32_t user = privileges->user.effective;
    return user == 0 || (user == privileges->first_user && !privileges->gave_up);
}

static bool may_take(const struct ids *ids, uint32_t id)
{
    return id == UNCHANGED || id == ids->real || id == ids->effective || id == ids->saved;
}

/* As setresuid() does. */
static long set_ids(struct privileges *privileges, struct ids *ids, struct ids wanted)
{
    bool allowed = may_take(ids, wanted.real) && may_take(ids, wanted.effective) &&
                   may_take(ids, wanted.saved);
    if (!allowed && !is_privileged(privileges))
        return -EPERM;
    if (wanted.real != UNCHANGED)
        ids->real = wanted.real;
    if (wanted.effective != UNCHANGED)
        ids->effective = wanted.effective;
    if (wanted.saved != UNCHANGED)
        ids->saved = wanted.saved;
    privileges->gave_up |= ids == &privileges->user && wanted.saved != UNCHANGED && wanted.saved;
    return 0;
}

/* As setuid() does. */
static long set_id(struct privileges *privileges, struct ids *ids, uint32_t id)
{
    uint32_t others = is_privileged(privileges) ? id : UNCHANGED;
    return id == UNCHANGED ? -EINVAL : set_ids(privileges, ids, (struct ids){others, id, others});
}

/* As setreuid() does. */
static long set_two_ids(struct privileges *privileges, struct ids *ids, const long *argument)
{
    struct ids wanted = {(uint32_t)argument[0], (uint32_t)argument[1], UNCHANGED};
    uint32_t effective = wanted.effective == UNCHANGED ? ids->effective : wanted.effective;
    if (wanted.real != UNCHANGED || (wanted.effective != UNCHANGED && effective != ids->real))
        wanted.saved = effective;
    return set_ids(privileges, ids, wanted);
}

static long give_ids(const struct guest *guest, const struct ids *ids, const long *argument)
{
    bool given = guest_write(guest, argument[0], &ids->real, sizeof ids->real) &&
                 guest_write(guest, argument[1], &ids->effective, sizeof ids->effective) &&
                 guest_write(guest, argument[2], &ids->saved, sizeof ids->saved);
    return given ? 0 : -EFAULT;
}

static long set_groups(struct privileges *privileges, const struct guest *guest,
                       const long *argument)
{
    uint32_t count = MIN((uint32_t)argument[0], GROUP_LIMIT);
    if (!guest_read(guest, argument[1], privileges->groups, count * sizeof(uint32_t)))
        return -EFAULT;
    privileges->has_groups = true;
    privileges->group_count = count;
    return 0;
}

static long give_groups(const struct privileges *privileges, const struct guest *guest,
                        const long *argument)
{
    uint32_t room = (uint32_t)argument[0], count = privileges->group_count;
    if (room && room < count)
        return -EINVAL;
    if (room && !guest_write(guest, argument[1], privileges->groups, count * sizeof(uint32_t)))
        return -EFAULT;
    return count;
}

/* The kernel has answered capget(), with what the sandbox has left. */
static long give_capabilities(const struct privileges *privileges, const struct guest *guest,
                              const long *argument)
{
    struct __user_cap_header_struct header = {0};
    guest_read(guest, argument[0], &header, sizeof header);
    uint32_t held = privileges->user.effective == 0 ? UINT32_MAX : 0;
    struct __user_cap_data_struct data[] = {{held, held}, {held, held}};
    size_t count = header.version == _LINUX_CAPABILITY_VERSION_1 ? 1 : 2;
    return !argument[1] || guest_write(guest, argument[1], data, count * sizeof *data) ? 0
                                                                                       : -EFAULT;
}

static bool needs_capability(const struct call *call)
{
    int option = (int)call->argument[0];
    return option == PR_CAPBSET_DROP || option == PR_SET_SECUREBITS || option == PR_SET_KEEPCAPS ||
           (option == PR_CAP_AMBIENT && call->argument[1] != PR_CAP_AMBIENT_IS_SET);
}

bool privileges_begin(const struct privileges *privileges, const struct guest *guest,
                      const struct call *call, struct guest_step *step)
{
    bool asks_kernel = false;
    switch (call->number) {
    case SYS_getuid:
    case SYS_geteuid:
    case SYS_getresuid:
    case SYS_getgid:
    case SYS_getegid:
    case SYS_getresgid:
    case SYS_setgroups:
    case SYS_capset:
    case SYS_chown:
    case SYS_lchown:
    case SYS_fchown:
    case SYS_fchownat:
        break;
    case SYS_getgroups:
        if (!privileges->has_groups)
            return false;
        break;
    case SYS_prctl:
        if (!needs_capability(call))
            return false;
        break;
    case SYS_capget:
    case SYS_setrlimit:
    case SYS_prlimit64:
    case SYS_setpriority:
        asks_kernel = true;
        break;
    default:
        if (syscall_row(call->number)->effect != EFFECT_USER)
            return new_root_begin(&privileges->root, guest, call, step);
    }
    *step = (struct guest_step){*call, asks_kernel ? *call : (struct call){NO_CALL}};
    return true;
}

long privileges_finish(struct privileges *privileges, const struct guest *guest,
                       const struct guest_step *step, long result)
{
    const struct call *call = &step->asked;
    const long *argument = call->argument;
    bool for_group = call->number == SYS_getgid || call->number == SYS_getegid ||
                     call->number == SYS_getresgid || call->number == SYS_setgid ||
                     call->number == SYS_setregid || call->number == SYS_setresgid ||
                     call->number == SYS_setfsgid;
    struct ids *ids = for_group ? &privileges->group : &privileges->user;
    switch (call->number) {
    case SYS_getuid:
    case SYS_getgid:
        return ids->real;
    case SYS_geteuid:
    case SYS_getegid:
    case SYS_setfsuid:
    case SYS_setfsgid:
        return ids->effective;
    case SYS_getresuid:
    case SYS_getresgid:
        return give_ids(guest, ids, argument);
    case SYS_setuid:
    case SYS_setgid:
        return set_id(privileges, ids, (uint32_t)argument[0]);
    case SYS_setreuid:
    case SYS_setregid:
        return set_two_ids(privileges, ids, argument);
    case SYS_setresuid:
    case SYS_setresgid:
        return set_ids(
            privileges, ids,
            (struct ids){(uint32_t)argument[0], (uint32_t)argument[1], (uint32_t)argument[2]});
    case SYS_setgroups:
        return set_groups(privileges, guest, argument);
    case SYS_getgroups:
        return give_groups(privileges, guest, argument);
    case SYS_capget:
        return result ? result : give_capabilities(privileges, guest, argument);
    case SYS_setrlimit:
    case SYS_prlimit64:
    case SYS_setpriority:
        return result == -EPERM || result == -EACCES ? 0 : result;
    default:
        return new_root_finish(&privileges->root, guest, step, result);
    }
}
