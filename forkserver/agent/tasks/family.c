#include "forkserver/agent/tasks/family.h"

#include <linux/futex.h>

#include "forkserver/agent/base/identity.h"
#include "forkserver/agent/base/link.h"
#include "util/clock.h"

#define each_member(member)                                                                        \
    for (struct member *member = FAMILY->members;                                                  \
         member < FAMILY->members + MIN(LOAD(FAMILY->count), MEMBER_LIMIT); member++)

static void raise_counter(uint32_t *counter)
{
    __atomic_add_fetch(counter, 1, __ATOMIC_SEQ_CST);
}

void family_begin_run(void)
{
    memset(FAMILY, 0, offsetof(struct family, members));
    FAMILY->count = 1;
    FAMILY->shown_pid = agent.shown_pid;
    FAMILY->parent = agent.parent;
    family_join(FAMILY->members);
}

struct member *family_reserve(void)
{
    struct member *found = NULL;
    link_lock();
    each_member (member)
        if (!found && LOAD(member->state) == MEMBER_NONE)
            found = member;
    bool is_new = !found && FAMILY->count < MEMBER_LIMIT;
    if (is_new)
        found = &FAMILY->members[FAMILY->count];
    if (found) {
        found->pid = found->death_signal = 0;
        STORE(found->state, MEMBER_RUNS);
    }
    STORE(FAMILY->count, FAMILY->count + is_new);
    link_unlock();
    return found;
}

void family_join(struct member *member)
{
    struct thread *self = thread_self();
    self->member = member;
    member->pid = self->pid;
    STORE(member->state, MEMBER_RUNS);
}

void family_rejoin(void)
{
    each_member (member)
        if (member->pid == thread_self()->pid && member->state != MEMBER_NONE)
            family_join(member);
}

static void tell_news(void)
{
    raise_counter(&FAMILY->news);
    if (LOAD(FAMILY->pollers))
        sys(SYS_futex, &FAMILY->news, FUTEX_WAKE, INT32_MAX);
}

void family_stir(void)
{
    raise_counter(&FAMILY->stirs);
    tell_news();
}

static void forget(struct member *member, int pid)
{
    if (__sync_bool_compare_and_swap(&member->pid, pid, 0)) {
        STORE(member->state, MEMBER_NONE);
        family_stir();
    }
}

void family_forget(int pid)
{
    each_member (member)
        forget(member, pid);
}

void family_note_running(void)
{
    STORE(thread_self()->member->state, MEMBER_RUNS);
}

void family_note_blocking(void)
{
    STORE(thread_self()->member->state, MEMBER_BLOCKS);
    family_stir();
}

bool family_note_polling(uint32_t seen, struct outlook outlook)
{
    struct member *member = thread_self()->member;
    bool is_news = member->state != MEMBER_POLLS || member->seen != seen;
    member->outlook = outlook;
    STORE(member->seen, seen);
    STORE(member->state, MEMBER_POLLS);
    if (is_news)
        tell_news();
    return is_news;
}

static bool is_other(const struct member *member)
{
    return member != thread_self()->member && LOAD(member->state) != MEMBER_NONE;
}

/* Its state in the kernel. One that has ended is forgotten. */
static char look_at(struct member *member)
{
    int pid = LOAD(member->pid);
    if (!pid) /* it is being made */
        return 'R';
    char state = sys_process_state(pid);
    if (state == SYS_PROCESS_ENDED)
        forget(member, pid);
    return state;
}

static void add_outlook(struct outlook *sum, struct outlook more)
{
    sum->deadline = MIN(sum->deadline, more.deadline);
    sum->goes_on |= more.goes_on;
    sum->deadlocked |= more.deadlocked;
    sum->uses_descriptors |= more.uses_descriptors;
}

static enum family_state survey_member(struct member *member, uint32_t seen,
                                       struct outlook *outlook)
{
    if (LOAD(member->state) == MEMBER_POLLS && LOAD(member->seen) == seen) {
        add_outlook(outlook, member->outlook);
        return FAMILY_RESTS;
    }
    /* One that has been killed or stopped could not say so. */
    char state = look_at(member);
    bool blocks = LOAD(member->state) == MEMBER_BLOCKS;
    if (state == 'T' || (blocks && state == 'S')) {
        outlook->uses_descriptors = true;
        return FAMILY_RESTS;
    }
    return blocks ? FAMILY_SETTLES : FAMILY_WORKS;
}

/* The CPU time of the other members that block. */
static uint64_t blocked_cpu_ns(void)
{
    uint64_t sum = 0;
    each_member (member) {
        struct timespec used = {0};
        if (is_other(member) && LOAD(member->state) == MEMBER_BLOCKS)
            sys(SYS_clock_gettime, identity_cpu_clock(member->pid), &used);
        sum += clock_to_ns(used);
    }
    return sum;
}

/* Two members can wake each other inside one call each, and both be seen asleep. */
enum family_state family_survey(uint32_t seen, struct outlook *outlook)
{
    uint64_t cpu_ns = blocked_cpu_ns();
    each_member (member) {
        enum family_state state =
            is_other(member) ? survey_member(member, seen, outlook) : FAMILY_RESTS;
        if (state != FAMILY_RESTS)
            return state;
    }
    bool is_unchanged = blocked_cpu_ns() == cpu_ns && LOAD(FAMILY->stirs) == seen;
    return is_unchanged ? FAMILY_RESTS : FAMILY_SETTLES;
}

void family_note_death_signal(int number)
{
    thread_self()->member->death_signal = sys(SYS_getppid) == agent.worker ? number : 0;
}

void family_tell_of_exit(int status)
{
    FAMILY->first_status = status;
    STORE(FAMILY->first_has_exited, true);
    each_member (member)
        if (is_other(member) && member->death_signal)
            sys(SYS_tgkill, member->pid, member->pid, member->death_signal);
}

bool family_is_gone(void)
{
    each_member (member)
        if (is_other(member) && look_at(member) != SYS_PROCESS_ENDED)
            return false;
    return true;
}

void family_await_news(uint32_t known, uint64_t ns)
{
    struct timespec limit = clock_timespec(ns);
    raise_counter(&FAMILY->pollers);
    sys(SYS_futex, &FAMILY->news, FUTEX_WAIT, known, &limit);
    __atomic_sub_fetch(&FAMILY->pollers, 1, __ATOMIC_SEQ_CST);
}
