/* runtime.c: the translator's half inside the target. It asks the fuzzer for translations, and
 * hands system calls to the agent. */
#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/base/link.h"
#include "forkserver/agent/base/thread.h"
#include "forkserver/agent/syscalls.h"
#include "soft/runtime/bounds.h"
#include "soft/runtime/checks.h"
#include "soft/runtime/fills.h"
#include "soft/runtime/live.h"
#include "soft/runtime/log.h"
#include "soft/runtime/processor.h"
#include "util/clock.h"

#define FLAG_CARRY       0x1
#define ARITHMETIC_FLAGS 0x8d5

#define SLOT(name) (thread_self()->runtime[((name)-THREAD_RUNTIME) / 8])

void runtime_gate(void);
uint64_t runtime_enter(struct registers *registers, const struct gate *gate);

/* Spans everything that this run has made executable by mprotect, or has mapped from a file that
 * the target has written. */
static struct range reprotected;

static int runtime_start(int fd)
{
    SLOT(SLOT_GATE) = (uint64_t)runtime_gate;
    if (!agent.program)
        sys_touch((uint64_t)SOFT_ORDERS, (uint64_t)(SOFT_ORDERS + 1));
    file_mapper *map = agent.program ? sys_map_shared : sys_map_inherited;
    for (size_t i = 0; i < ZONE_COUNT; i++) {
        long result = map(SOFT_ORDERS->zones[i], ZONE_SIZE, PROT_READ | PROT_EXEC, fd,
                          offsetof(struct channel, code) + i * ZONE_SIZE);
        if (result < 0)
            return (int)result;
    }
    return (int)checks_start();
}

static void runtime_before_fork(void)
{
    static uint32_t touched[ZONE_COUNT][CHUNK_COUNT] PLACED(large);
    for (size_t zone = 0; zone < ZONE_COUNT; zone++) {
        for (size_t i = 0; i < SOFT_ORDERS->chunk_counts[zone]; i++) {
            uint64_t start = SOFT_ORDERS->zones[zone] + i * CHUNK_SIZE;
            uint32_t used = SOFT_ORDERS->chunks_used[zone][i];
            if (used > touched[zone][i]) {
                sys_touch(start + touched[zone][i], start + used);
                touched[zone][i] = used;
            }
        }
    }
}

static void runtime_begin_run(void)
{
    live_begin_run();
    bounds_begin_run();
    reprotected = (struct range){UINT64_MAX, 0};
}

static struct soft_answer ask(enum gate_kind kind, uint32_t index, struct range range,
                              uint64_t flags)
{
    struct soft_request *request = &SOFT_REPORTS->request;
    uint64_t address = range.start;
    link_lock();
    request->kind = kind;
    request->index = index;
    request->address = address;
    request->end = range.end;
    request->flags = flags;
    request->alone = !agent.spawned;
    request->has_maps = false;
    request->region = live_region_at(address);
    request->reprotected = address >= reprotected.start && address < reprotected.end;
    size_t wanted = kind <= GATE_RETURN_MISS ? sizeof request->window : 0;
    request->window_size = (uint32_t)(wanted - sys_copy(request->window, (void *)address, wanted));
    link_request(REQUEST_TRACER);
    if (request->answer.kind == ANSWER_NEED_MAPS) {
        link_describe_maps();
        request->has_maps = true;
        link_request(REQUEST_TRACER);
    }
    struct soft_answer answer = request->answer;
    if (answer.region)
        live_learn((struct range){answer.live_start, answer.live_end}, answer.region);
    link_unlock();
    return answer;
}

static void runtime_count_loops(void)
{
    if (!SOFT_ORDERS->counts_loops)
        ask(GATE_THREADS, 0, (struct range){0}, 0);
}

static void runtime_begin_turn(void)
{
    SLOT(SLOT_LOOPS) = TURN_LOOPS;
}

static void runtime_mark(uint64_t instruction, uint64_t mark)
{
    log_branch(BRANCH_RESUME, 0, instruction);
    log_branch(BRANCH_RETURN, instruction, mark);
}

/* Whoever reads the log must have these branches before hearing of new code. */
static void runtime_before_report(void)
{
    if (SOFT_ORDERS->logs_branches)
        log_drain();
}

static void note_written(struct range range)
{
    reprotected =
        (struct range){MIN(reprotected.start, range.start), MAX(reprotected.end, range.end)};
}

static void runtime_unmapping(struct range range, int protection, bool snapshot_code)
{
    if (protection & PROT_EXEC)
        note_written(range);
    link_lock();
    live_forget(range);
    if (protection & PROT_EXEC)
        live_note_mapping(range, 0);
    link_unlock();
    if (snapshot_code)
        ask(GATE_UNMAPPED, 0, range, 0);
}

static void runtime_mapped(struct range range, int fd, uint64_t offset)
{
    struct stat file = {0};
    uint64_t content = 0;
    bool is_file = fd >= 0 && sys(SYS_fstat, fd, &file) == 0;
    if (is_file && clock_to_ns(file.st_ctim) > WORLD->launched) {
        note_written(range);
    } else if (is_file) {
        const uint64_t facts[] = {file.st_dev, file.st_ino, (uint64_t)file.st_ctim.tv_sec,
                                  (uint64_t)file.st_ctim.tv_nsec, offset};
        for (size_t i = 0; i < COUNT_OF(facts); i++)
            content = (content + facts[i]) * 0x9e3779b97f4a7c15;
    }
    link_lock();
    live_note_mapping(range, content);
    link_unlock();
}

static uint64_t runtime_address(const struct registers *registers)
{
    log_branch(BRANCH_RESUME, 0, registers->rip);
    SLOT(SLOT_SPILL) = registers->rcx;
    SLOT(SLOT_TARGET) = registers->rip;
    SLOT(SLOT_SITE) = SITE_JUMP;
    return SOFT_ORDERS->jumps[registers->rip % CHAIN_COUNT];
}

static bool in_cache(uint64_t address)
{
    for (size_t i = 0; i < ZONE_COUNT; i++)
        if (address - SOFT_ORDERS->zones[i] < ZONE_SIZE)
            return true;
    return false;
}

static bool runtime_locate(struct registers *registers, bool faulted)
{
    if (!in_cache(registers->rip))
        return true;
    struct soft_answer answer = ask(GATE_LOCATE, 0, (struct range){registers->rip}, 0);
    if (answer.kind != ANSWER_RESUME && !(faulted && answer.kind == ANSWER_INSIDE))
        return false;
    if (answer.spilled >= 0)
        *log_register(registers, answer.spilled) = SLOT(SLOT_SPILL);
    registers->rsp += (uint64_t)answer.pushed;
    registers->rip = answer.address;
    return true;
}

static uint64_t translate(struct registers *registers, enum gate_kind kind, uint32_t index,
                          uint64_t address)
{
    struct soft_answer answer = ask(kind, index, (struct range){address}, registers->flags);
    if (answer.kind == ANSWER_RESUME)
        return answer.address;
    /* Jumping there for real gives the very fault that the plain program gets. */
    registers->rsp += (uint64_t)answer.pushed;
    return in_cache(address) || address - AGENT_BASE < AGENT_SIZE ? 0 : address;
}

static uint64_t system_call(struct registers *registers, const struct gate *gate)
{
    log_branch(BRANCH_SYSCALL, gate->from, 0);
    registers->rip = gate->to;
    syscalls_handle(registers);
    if (registers->rip != gate->to)
        return runtime_address(registers);
    log_branch(BRANCH_RESUME, 0, gate->to);
    return (uint64_t)(gate + 1);
}

static uint64_t branch_destination(const struct registers *registers, const struct gate *gate)
{
    uint64_t destination = gate->to;
    if (gate->index == BRANCH_RETURN)
        sys_copy(&destination, (void *)registers->rsp, sizeof destination);
    else if (gate->index == BRANCH_INDIRECT_JUMP || gate->index == BRANCH_INDIRECT_CALL)
        destination = SLOT(SLOT_TARGET);
    return destination;
}

static void read_random(struct registers *registers, const struct gate *gate)
{
    uint64_t *place = log_register(registers, (int)gate->index);
    uint64_t value = chance_random();
    if (gate->to == sizeof(uint32_t)) /* which, unlike 16 bits, clears the rest */
        *place = 0;
    memcpy(place, &value, gate->to);
    registers->flags = (registers->flags & ~(uint64_t)ARITHMETIC_FLAGS) | FLAG_CARRY;
}

/* Returns where to go on. */
uint64_t runtime_enter(struct registers *registers, const struct gate *gate)
{
    switch (gate->kind) {
    case GATE_SYSCALL:
        return system_call(registers, gate);
    case GATE_YIELD:
        registers->rip = gate->to;
        log_branch(BRANCH_INTERRUPT, gate->to, 0);
        syscalls_yield(registers, gate->index);
        return runtime_address(registers);
    case GATE_TICKS:
        chance_read_ticks(registers, gate->index);
        return (uint64_t)(gate + 1);
    case GATE_CPUID:
        processor_identify(registers);
        return (uint64_t)(gate + 1);
    case GATE_RANDOM:
        read_random(registers, gate);
        return (uint64_t)(gate + 1);
    case GATE_FILL:
        fills_enter(gate, registers);
        return (uint64_t)(gate + 1);
    case GATE_COMPARE:
        log_comparison((const struct compare_gate *)gate, registers);
        return (uint64_t)gate + sizeof(struct compare_gate);
    case GATE_CHECK:
        checks_enter((const struct check_gate *)gate, registers);
        return (uint64_t)gate + sizeof(struct check_gate);
    case GATE_BRANCH:
        log_branch(gate->index, gate->from, branch_destination(registers, gate));
        return (uint64_t)(gate + 1);
    case GATE_JUMP_MISS:
        return translate(registers, GATE_JUMP_MISS, (uint32_t)SLOT(SLOT_SITE), SLOT(SLOT_TARGET));
    case GATE_RETURN_MISS:
        return translate(registers, GATE_RETURN_MISS, 0, *(uint64_t *)registers->rsp);
    default:
        return translate(registers, GATE_LINK, gate->index, gate->to);
    }
}

const struct runtime soft_runtime = {
    .start = runtime_start,
    .before_fork = runtime_before_fork,
    .begin_run = runtime_begin_run,
    .count_loops = runtime_count_loops,
    .begin_turn = runtime_begin_turn,
    .mark = runtime_mark,
    .before_report = runtime_before_report,
    .called = checks_follow_call,
    .address = runtime_address,
    .locate = runtime_locate,
    .unmapping = runtime_unmapping,
    .mapped = runtime_mapped,
};
