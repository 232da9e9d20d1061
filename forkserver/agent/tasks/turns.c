#include "forkserver/agent/tasks/turns.h"

#include <asm/prctl.h>
#include <linux/prctl.h>
#include <linux/sched.h>

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/base/identity.h"
#include "forkserver/agent/tasks/futexes.h"
#include "forkserver/agent/tasks/signals.h"
#include "forkserver/agent/tasks/ticker.h"

/* Above any id that the kernel gives. */
#define FIRST_MADE_UP_TID 0x400000

static struct turn *snapshot; /* THREAD_LIMIT of them, and then the run's own */

static long allocate(void)
{
    if (snapshot)
        return 0;
    long memory = sys(SYS_mmap, 0, 2 * THREAD_LIMIT * sizeof *snapshot, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory < 0)
        return memory;
    snapshot = (struct turn *)memory;
    struct turn *first = snapshot + THREAD_LIMIT;
    thread_first.turns = (struct turns){first, 1, THREAD_LIMIT, 1, first};
    return 0;
}

static uint64_t read_fs_base(void)
{
    uint64_t base = 0;
    if (ORDERS->has_fsgsbase)
        __asm__ volatile("rdfsbase %0" : "=r"(base));
    else
        sys(SYS_arch_prctl, ARCH_GET_FS, &base);
    return base;
}

static void write_fs_base(uint64_t base)
{
    if (ORDERS->has_fsgsbase)
        __asm__ volatile("wrfsbase %0" ::"r"(base));
    else
        sys(SYS_arch_prctl, ARCH_SET_FS, base);
}

static void save_vectors(struct turn *turn)
{
    vectors_save(&turn->own_vectors);
    turn->vectors = &turn->own_vectors;
}

/* All but the room for the vectors. */
static void copy_turn(struct turn *to, const struct turn *from)
{
    memcpy(to, from, offsetof(struct turn, own_vectors));
}

void turns_clear(struct turn *turn)
{
    memset(turn, 0, offsetof(struct turn, own_vectors));
    turn->alive = true;
    turn->altstack.ss_flags = SS_DISABLE;
}

long turns_capture(size_t index, uint64_t mask)
{
    long result = allocate();
    if (result < 0)
        return result;
    struct turn *turn = &snapshot[index];
    save_vectors(turn);
    turn->alive = true;
    turn->tid = index ? (int)sys(SYS_gettid) : 0;
    turn->mask = mask;
    size_t size;
    sys(SYS_arch_prctl, ARCH_GET_FS, &turn->fs_base);
    sys(SYS_sigaltstack, 0, &turn->altstack);
    turn->altstack.ss_flags &= ~SS_ONSTACK;
    sys(SYS_prctl, PR_GET_TID_ADDRESS, &turn->tid_address);
    sys(SYS_get_robust_list, 0, &turn->robust_list, &size);
    /* Or the kernel would tell the target when this thread of its own ends. */
    sys(SYS_set_tid_address, 0);
    sys(SYS_set_robust_list, 0, sizeof(long[3]));
    return 0;
}

void turns_snapshot(void (*prepare)(struct turn *turn))
{
    for (size_t i = 0; i < ORDERS->thread_count; i++) {
        struct turn *turn = &snapshot[i];
        turn->registers = ORDERS->threads[i];
        uint16_t instruction = 0;
        sys_copy(&instruction, (void *)turn->registers.rip, sizeof instruction);
        if (i == ORDERS->point_thread || instruction != SYSCALL_INSTRUCTION)
            continue;
        turn->registers.rip += SYSCALL_SIZE;
        turn->enters_call = true;
        prepare(turn);
    }
    turns_reset(&(struct registers){0});
}

static void load(struct turn *turn, struct registers *registers)
{
    thread_turns()->current = turn;
    *registers = turn->registers;
    vectors_load(turn->vectors);
    write_fs_base(turn->fs_base);
}

void turns_reset(struct registers *registers)
{
    struct turns *turns = thread_turns();
    turns->count = turns->alive = ORDERS->thread_count;
    turns->addressed = 0;
    for (size_t i = 0; i < turns->count; i++)
        copy_turn(&turns->items[i], &snapshot[i]);
    turns->letter_count = 0;
    load(&turns->items[ORDERS->point_thread], registers);
}

long turns_begin_program(void)
{
    long result = allocate();
    if (result == 0)
        turns_clear(thread_first.turns.current);
    return result;
}

void turns_keep_current(void)
{
    struct turns *turns = thread_turns();
    struct turn *first = turns->items;
    if (turns->current != first)
        copy_turn(first, turns->current);
    first->tid = 0;
    first->held = first->addressed = 0;
    *turns = (struct turns){first, 1, turns->capacity, 1, first};
}

/* The first thread's place stays its own. */
static struct turn *find_room(struct turns *turns)
{
    for (struct turn *turn = turns->items + 1; turn < turns->items + turns->count; turn++)
        if (!turn->alive)
            return turn;
    return turns->count < turns->capacity ? &turns->items[turns->count++] : NULL;
}

long turns_create(const struct call *call, const struct registers *registers)
{
    const long *argument = call->argument;
    long flags = argument[0];
    struct turns *turns = thread_turns();
    struct turn *turn = find_room(turns);
    if (!turn)
        return -EAGAIN;
    turns_clear(turn);
    save_vectors(turn);
    turn->tid = FIRST_MADE_UP_TID + __atomic_fetch_add(&FAMILY->threads, 1, __ATOMIC_SEQ_CST);
    turn->mask = turns->current->mask;
    turn->tid_address = flags & CLONE_CHILD_CLEARTID ? argument[3] : 0;
    turn->fs_base = flags & CLONE_SETTLS ? (uint64_t)argument[4] : read_fs_base();
    turn->registers = *registers;
    turn->registers.rax = 0;
    if (argument[1])
        turn->registers.rsp = (uint64_t)argument[1];
    if (flags & CLONE_PARENT_SETTID)
        sys_give(argument[2], &turn->tid, sizeof turn->tid);
    if (flags & CLONE_CHILD_SETTID)
        sys_give(argument[3], &turn->tid, sizeof turn->tid);
    turns->alive++;
    WORLD->had_threads = true;
    ticker_share_processor();
    return turn->tid;
}

void turns_end_current(void)
{
    struct turn *turn = turn_self();
    struct turns *turns = thread_turns();
    futexes_release_all(turn);
    size_t kept = 0;
    for (size_t i = 0; i < turns->letter_count; i++)
        if (turns->letters[i].to != turn)
            turns->letters[kept++] = turns->letters[i];
    turns->letter_count = kept;
    turn->alive = false;
    turns->alive--;
}

void turns_switch(struct turn *next, struct registers *registers)
{
    struct turn *current = turn_self();
    if (next != current) {
        current->registers = *registers;
        current->fs_base = read_fs_base();
        save_vectors(current);
        load(next, registers);
    }
    ticker_begin_turn();
    signals_apply_mask();
}

long turns_answer(const struct call *call)
{
    struct turn *turn = turn_self();
    switch (call->number) {
    case SYS_set_tid_address:
        turn->tid_address = call->argument[0];
        return identity_thread(turn);
    case SYS_gettid:
        return identity_thread(turn);
    case SYS_set_robust_list:
        turn->robust_list = call->argument[0];
        return turn->tid || !agent.child ? 0 : NO_ANSWER;
    case SYS_rseq: /* a C library then finds no CPU number there, and asks for it */
        return turn->tid ? 0 : NO_ANSWER;
    case SYS_arch_prctl:
        return (int)call->argument[0] == ARCH_SET_FS ? sys_call(call) : NO_ANSWER;
    default:
        return NO_ANSWER;
    }
}
