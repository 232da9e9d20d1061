#include "soft/runtime/log.h"

#include "forkserver/agent/base/link.h"
#include "forkserver/agent/base/thread.h"

#define LOWEST_POINTER  0x10000
#define HIGHEST_POINTER ((uint64_t)1 << 47)
#define FXSAVE_XMM      160
#define THIRD_ARGUMENT  2 /* rdx */
#define USUAL_PASSES    64
#define PART_LIMIT      4

uint64_t *log_register(struct registers *registers, int number)
{
    /* rax, rcx, rdx, rbx, rsp, rbp, rsi and rdi, as words of the struct. */
    static const uint8_t low[] = {13, 14, 12, 11, 15, 10, 9, 8};
    return (uint64_t *)registers + (number & 8 ? number & 7 : low[number & 7]);
}

uint64_t log_address(struct operand operand, struct registers *registers)
{
    uint64_t value = (uint64_t)operand.displacement;
    if (operand.base >= 0)
        value += *log_register(registers, operand.base);
    if (operand.index >= 0)
        value += *log_register(registers, operand.index) * operand.scale;
    return value;
}

static void drain_locked(void)
{
    SOFT_REPORTS->request.kind = GATE_DRAIN;
    link_request(REQUEST_TRACER);
}

void log_drain(void)
{
    link_lock();
    drain_locked();
    link_unlock();
}

void log_branch(enum branch_kind kind, uint64_t from, uint64_t to)
{
    if (!SOFT_ORDERS->logs_branches)
        return;
    link_lock();
    if (SOFT_REPORTS->logged >= BRANCH_LOG_LIMIT)
        drain_locked();
    uint32_t index = SOFT_REPORTS->logged % BRANCH_LOG_LIMIT;
    SOFT_REPORTS->branches[index] = (struct logged_branch){from, to, kind, thread_self()->pid};
    STORE(SOFT_REPORTS->logged, index + 1);
    link_unlock();
}

/* Returns false for memory that cannot be read. */
static bool evaluate(uint8_t *out, size_t size, struct operand operand, struct registers *registers)
{
    if (operand.type == OPERAND_VECTOR) {
        _Alignas(16) uint8_t state[512];
        __asm__("fxsave64 %0" : "=m"(state));
        memcpy(out, state + FXSAVE_XMM + 16 * operand.base, size);
        return true;
    }
    uint64_t value = log_address(operand, registers);
    if (operand.type == OPERAND_MEMORY)
        return value >= LOWEST_POINTER && value < HIGHEST_POINTER &&
               sys_copy(out, (void *)value, size) < size;
    value >>= operand.type == OPERAND_HIGH ? 8 : 0;
    *(uint64_t *)out = size < 8 ? value & (((uint64_t)1 << size * 8) - 1) : value;
    return true;
}

static bool starts_word(const uint8_t *bytes)
{
    return bytes[0] > ' ' && bytes[0] <= '~' && bytes[1] > ' ' && bytes[1] <= '~';
}

static bool goes_on(const struct comparison *record)
{
    if (record->size != COMPARISON_BYTES || record->part == PART_LIMIT - 1)
        return false;
    uint8_t differences = 0, bits = 0;
    for (size_t i = 0; i < COMPARISON_BYTES; i++) {
        differences |= record->left[i] ^ record->right[i];
        bits |= record->left[i];
    }
    return bits && !differences;
}

void log_comparison(const struct compare_gate *gate, struct registers *registers)
{
    uint8_t *passes = &SOFT_REPORTS->passes_left[gate->gate.index];
    uint8_t left = *passes;
    if (!left)
        return;
    struct comparison record = {
        .site = gate->gate.from,
        .hit = COMPARISON_PASSES - left,
        .kind = gate->kind,
        .size = gate->size,
        .constant = gate->constant,
    };
    *passes = record.hit < USUAL_PASSES - 1 ? left - 1 : 0;
    struct operand first = gate->left, second = gate->right;
    /* A call's second argument may be the length of the first, as for memmem(). */
    if (record.size == COMPARISON_BYTES && *log_register(registers, second.base) < LOWEST_POINTER)
        second.base = THIRD_ARGUMENT;
    for (; evaluate(record.left, record.size, first, registers) &&
           evaluate(record.right, record.size, second, registers);
         record.part++) {
        uint32_t index = __atomic_fetch_add(&SOFT_REPORTS->logged, 1, __ATOMIC_RELAXED);
        if (index < COMPARISON_LOG_LIMIT)
            SOFT_REPORTS->comparisons[index] = record;
        /* A search through a table of keywords is worth following for longer. */
        if (record.kind == COMPARISON_MEMORY && starts_word(record.left) &&
            starts_word(record.right))
            *passes = left - 1;
        if (!goes_on(&record))
            return;
        first.displacement += COMPARISON_BYTES;
        second.displacement += COMPARISON_BYTES;
    }
}
