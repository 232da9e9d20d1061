#include "soft/runtime/fills.h"

#include "forkserver/agent/base/sys.h"
#include "forkserver/agent/base/thread.h"
#include "soft/runtime/log.h"

#define FILLS (&SOFT_REPORTS->fills)

/* No more of one block or frame is filled, since each new page takes time. */
#define FILL_LIMIT MIB
/* An allocator's own frames take less than this. */
#define ALLOCATOR_STACK (32 * KIB)

/* The call of an allocating function that has not returned. Those that it makes do not count. */
static struct {
    uint16_t run;
    uint64_t stack, return_address;
    uint64_t result_at; /* for posix_memalign() */
    struct fill_event event;
} pending;

static uint64_t mix(uint64_t first, uint64_t second)
{
    return ((first * 0x9e3779b97f4a7c15) ^ second) * 0xd6e8feb86659fd93;
}

static uint16_t context_of(uint64_t first, uint64_t second)
{
    return (uint16_t)(mix(first, second) >> 48);
}

/* A fork has blocks of its own at the same addresses. */
static uint64_t key_of(uint64_t address)
{
    return address ^ (uint64_t)thread_self()->pid << 48;
}

static struct fill_block *slot_of(uint64_t address)
{
    return &FILLS->blocks[(mix(address, 0) >> 32) % FILL_BLOCKS];
}

static struct fill_block *find_block(uint64_t address)
{
    struct fill_block *block = slot_of(address);
    return block->run == FILLS->run && block->address == key_of(address) ? block : NULL;
}

static void fill(uint64_t address, uint64_t size, uint8_t byte)
{
    /* One for zeros and one for the pattern, which seldom changes. */
    static uint8_t sources[2][KIB];
    uint8_t *source = sources[byte != 0];
    if (*source != byte)
        memset(source, byte, KIB);
    for (uint64_t done = 0; done < size; done += KIB)
        if (sys_copy((void *)(address + done), source, MIN(size - done, KIB)))
            return;
}

static void take_event(const struct fill_event *event, uint64_t address)
{
    const struct fill_plan *plan = &FILLS->orders.plan;
    uint64_t number = FILLS->counts.events++, end = MIN(event->size, event->kept + FILL_LIMIT);
    if (number == plan->first)
        FILLS->counts.first = *event;
    FILLS->counts.repeats += number < plan->first && fill_repeats(event, &plan->counted);
    uint64_t from = MAX(plan->from, event->kept), to = MIN(plan->to, end);
    bool is_named = number >= plan->first && number < plan->end && from < to &&
                    !FILLS->orders.muted[event->context];
    if (!is_named)
        from = to = end;
    fill(address + event->kept, from - event->kept, 0);
    fill(address + from, to - from, plan->pattern);
    fill(address + to, end - to, 0);
}

/* `size` bytes become the target's to use, and end `gap` bytes below the stack pointer. */
static void grow_stack(const struct gate *gate, uint64_t stack, uint64_t gap, uint64_t size)
{
    if (!size || size > FILL_LIMIT)
        return;
    struct fill_event event = {gate->from, gate->index, .context = context_of(gate->from, 0),
                               .size = size, .depth = gap + size};
    take_event(&event, stack - event.depth);
}

static void begin_allocation(const struct gate *gate, const struct registers *registers)
{
    if (pending.run == FILLS->run && pending.stack - registers->rsp < ALLOCATOR_STACK)
        return;
    uint64_t caller = *(const uint64_t *)registers->rsp;
    struct fill_event event = {
        gate->from, gate->index, fill_caller(caller), context_of(caller, registers->rsp),
        fill_size_asked(gate->index, registers->rdi, registers->rsi, registers->rdx)};
    if (gate->index == FILL_CALLOC)
        event.kept = event.size;
    if (gate->index == FILL_REALLOC && registers->rdi) {
        struct fill_block *old = find_block(registers->rdi);
        event.kept = old && old->size != UINT32_MAX ? old->size : event.size;
        if (old)
            old->run = 0;
    }
    while (!__atomic_add_fetch(&FILLS->allocating, 1, __ATOMIC_RELAXED))
        continue; /* calls that never return make it wrap */
    pending = (__typeof__(pending)){FILLS->run, registers->rsp, caller, registers->rdi, event};
}

static void end_allocation(const struct registers *registers)
{
    if (pending.run != FILLS->run || registers->rsp != pending.stack)
        return;
    pending.run = 0;
    __atomic_sub_fetch(&FILLS->allocating, 1, __ATOMIC_RELAXED);
    const struct fill_event *event = &pending.event;
    uint64_t address = registers->rax;
    if (event->site == FILL_POSIX_MEMALIGN)
        address = (int)address ? 0 : *(const uint64_t *)pending.result_at;
    /* An exception may have left that call. */
    if (!address || *(const uint64_t *)registers->rsp != pending.return_address)
        return;
    *slot_of(address) = (struct fill_block){key_of(address), (uint32_t)MIN(event->size, UINT32_MAX),
                                            event->context, FILLS->run};
    if (event->kept < event->size)
        take_event(event, address);
}

void fills_enter(const struct gate *gate, struct registers *registers)
{
    struct fill_block *block;
    switch (gate->index) {
    case FILL_CALL:
        grow_stack(gate, registers->rsp, sizeof(uint64_t), CALL_FILL);
        sys_copy(&FILLS->first_word, (uint64_t *)registers->rsp - 2, sizeof(uint64_t));
        break;
    case FILL_TAIL_CALL:
        grow_stack(gate, registers->rsp, 0, CALL_FILL);
        break;
    case FILL_FRAME:
        grow_stack(gate, registers->rsp, RED_ZONE, gate->to);
        break;
    case FILL_ALLOCA: /* whose function keeps nothing in the red zone */
        grow_stack(gate, registers->rsp, 0, *log_register(registers, (int)gate->to));
        break;
    case FILL_RETURN:
        end_allocation(registers);
        break;
    case FILL_FREE:
        if ((block = find_block(registers->rdi)))
            block->run = 0;
        break;
    case FILL_USABLE_SIZE:
        if ((block = find_block(registers->rdi)))
            block->size = UINT32_MAX;
        break;
    default:
        begin_allocation(gate, registers);
    }
}
