#include "forkserver/agent/tasks/futexes.h"

#include <linux/futex.h>

#include "forkserver/agent/base/identity.h"

/* The values on which glibc's locks wait, and how far behind those words it keeps their owners. */
#define MUTEX_CONTENDED     2
#define MUTEX_OWNER         8
#define WRITER_AWAITED      3
#define WRITER_FROM_READERS 16
#define WRITER_FROM_WRITERS 12

static int operation_of(const struct call *call)
{
    return (int)call->argument[1] & FUTEX_CMD_MASK;
}

static bool is_private(const struct call *call)
{
    return call->argument[1] & FUTEX_PRIVATE_FLAG;
}

/* A lock with priority inheritance holds the id of its owner. */
static bool takes_lock(const struct call *call)
{
    return operation_of(call) == FUTEX_LOCK_PI || operation_of(call) == FUTEX_LOCK_PI2;
}

static uint32_t bits_of(const struct call *call)
{
    bool has_bits =
        operation_of(call) == FUTEX_WAIT_BITSET || operation_of(call) == FUTEX_WAKE_BITSET;
    return has_bits ? (uint32_t)call->argument[5] : FUTEX_BITSET_MATCH_ANY;
}

static bool read_word(uint32_t *word, long address)
{
    return !sys_copy(word, (void *)address, sizeof *word);
}

static bool sleeps_on_futex(const struct turn *turn)
{
    return turn->waiting.active && !turn->waiting.woken && turn->waiting.call.number == SYS_futex;
}

static long wake(long address, int count, uint32_t bits)
{
    long woken = 0;
    each_turn (turn, thread_turns()) {
        const struct call *call = &turn->waiting.call;
        if (woken < MAX(count, 1) && sleeps_on_futex(turn) && call->argument[0] == address &&
            bits_of(call) & bits && !takes_lock(call)) {
            turn->waiting.woken = true;
            woken++;
        }
    }
    return woken;
}

static long take_lock(long address, long if_taken)
{
    uint32_t word;
    uint32_t self = (uint32_t)identity_thread(turn_self());
    if (!read_word(&word, address))
        return -EFAULT;
    if (word & FUTEX_TID_MASK)
        return (word & FUTEX_TID_MASK) == self ? -EDEADLK : if_taken;
    bool taken = __sync_bool_compare_and_swap((uint32_t *)address, word, word | self);
    return taken ? 0 : if_taken;
}

static long release_lock(long address)
{
    uint32_t word;
    if (!read_word(&word, address))
        return -EFAULT;
    if ((word & FUTEX_TID_MASK) != identity_thread(turn_self()))
        return -EPERM;
    return sys_give(address, &(uint32_t){0}, sizeof word);
}

long futexes_wake(const struct call *call)
{
    long address = call->argument[0];
    int operation = operation_of(call);
    if (operation == FUTEX_TRYLOCK_PI)
        return take_lock(address, -EAGAIN);
    if (operation == FUTEX_UNLOCK_PI)
        return release_lock(address);
    bool only_wakes = operation == FUTEX_WAKE || operation == FUTEX_WAKE_BITSET;
    long result = only_wakes && futexes_stay_inside(call) ? 0 : sys_call(call);
    if (result < 0)
        return result;
    if (only_wakes)
        return result + wake(address, (int)call->argument[2], bits_of(call));
    /* Any waiter has to reckon with being woken early, so none needs to be moved. */
    if (operation == FUTEX_WAKE_OP)
        result += wake(call->argument[4], INT32_MAX, FUTEX_BITSET_MATCH_ANY);
    return result + wake(address, INT32_MAX, FUTEX_BITSET_MATCH_ANY);
}

bool futexes_stay_inside(const struct call *call)
{
    return is_private(call) && !agent.lends_memory;
}

bool futexes_are_ready(const struct turn *turn)
{
    const struct call *call = &turn->waiting.call;
    uint32_t word;
    if (turn->waiting.woken || !read_word(&word, call->argument[0]))
        return true;
    if (takes_lock(call)) {
        uint32_t owner = word & FUTEX_TID_MASK;
        return !owner || owner == identity_thread(turn);
    }
    /* Another process tells only the kernel when it wakes, but it changes the word first. */
    bool goes_by_word = !turn->waiting.active || !futexes_stay_inside(call);
    return goes_by_word && word != (uint32_t)call->argument[2];
}

long futexes_finish(const struct call *call, bool has_waited)
{
    uint32_t word;
    if (takes_lock(call))
        return take_lock(call->argument[0], SYSCALL_RESTART);
    if (!read_word(&word, call->argument[0]))
        return -EFAULT;
    return has_waited ? 0 : -EAGAIN;
}

static void release_robust_locks(const struct turn *turn)
{
    struct robust_list_head head;
    if (!turn->robust_list || sys_copy(&head, (void *)turn->robust_list, sizeof head))
        return;
    long entry = (long)head.list.next & ~1L;
    for (int i = 0; i < ROBUST_LIST_LIMIT && entry != turn->robust_list; i++) {
        long address = entry + head.futex_offset;
        uint32_t word;
        if (!read_word(&word, address) || sys_copy(&entry, (void *)entry, sizeof entry))
            return;
        entry &= ~1L;
        if ((word & FUTEX_TID_MASK) != identity_thread(turn))
            continue;
        word = (word & FUTEX_WAITERS) | FUTEX_OWNER_DIED;
        sys_give(address, &word, sizeof word);
        futexes_wake(&(struct call){SYS_futex, {address, FUTEX_WAKE, 1}});
    }
}

void futexes_release_all(const struct turn *turn)
{
    release_robust_locks(turn);
    if (turn->tid_address && !sys_give(turn->tid_address, &(int){0}, sizeof(int)))
        wake(turn->tid_address, 1, FUTEX_BITSET_MATCH_ANY);
}

static const struct turn *turn_named_at(long address)
{
    uint32_t word;
    if (!read_word(&word, address))
        return NULL;
    each_turn (turn, thread_turns())
        if ((word & FUTEX_TID_MASK) == identity_thread(turn))
            return turn;
    return NULL;
}

/* The thread for whose end, or whose lock, `turn` waits without a deadline; if that can be told. */
static const struct turn *blocker_of(const struct turn *turn)
{
    if (!sleeps_on_futex(turn) || turn->waiting.deadline != NEVER)
        return NULL;
    const struct call *call = &turn->waiting.call;
    long address = call->argument[0];
    each_turn (joined, thread_turns())
        if (joined->tid_address == address)
            return joined;
    if (takes_lock(call))
        return turn_named_at(address);
    if (operation_of(call) == FUTEX_WAIT && (int)call->argument[2] == MUTEX_CONTENDED)
        return turn_named_at(address + MUTEX_OWNER);
    if ((int)call->argument[2] != WRITER_AWAITED)
        return NULL;
    const struct turn *writer = turn_named_at(address + WRITER_FROM_READERS);
    return writer ? writer : turn_named_at(address + WRITER_FROM_WRITERS);
}

bool futexes_are_deadlocked(void)
{
    each_turn (turn, thread_turns()) {
        const struct turn *blocker = blocker_of(turn);
        for (size_t i = 0; blocker && i < thread_turns()->alive; i++)
            blocker = blocker_of(blocker);
        if (blocker)
            return true;
    }
    return false;
}
