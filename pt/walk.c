#include "pt/walk.h"

#define EDGE_UNASKED (EDGE_NONE - 1)
#define NO_BITS      1 /* a stop bit alone */
#define LONGEST_CALL 8

enum phase {
    PHASE_OFF,
    PHASE_ON,
    PHASE_SYNCED, /* on by a FUP, which errata allow to be spurious: TIP.PGE may still follow */
    PHASE_ASYNC,  /* after the FUP of an event, which a TIP or TIP.PGD completes */
    PHASE_BLIND,  /* dropping branch results, in unreadable code or after an overflow */
};

enum fup_meaning {
    FUP_EVENT,
    FUP_STATUS,
    FUP_IN_PSB,
    FUP_IN_PSB_SEEN,
};

struct position {
    uint64_t ip;
    unsigned bits; /* unused branch results under a stop bit, the oldest highest */
    enum phase phase;
    enum fup_meaning fup;
};

static struct position unpack(walk_state state)
{
    return (struct position){.ip = image_canonical(state),
                             .bits = (state >> 48 & 0xff) + NO_BITS,
                             .phase = (enum phase)(state >> 56 & 0xf),
                             .fup = (enum fup_meaning)(state >> 60)};
}

static walk_state pack(struct position at)
{
    return location_address(at.ip) | (uint64_t)(at.bits - NO_BITS) << 48 |
           (uint64_t)at.phase << 56 | (uint64_t)at.fup << 60;
}

bool walk_waits(walk_state state)
{
    return unpack(state).bits != NO_BITS;
}

void walk_forget(struct walk *walk)
{
    array_free(&walk->blocks);
    table_free(&walk->block_at);
}

/* The result lasts until the next call. */
static struct walk_block *block_at(struct walk *walk, uint64_t address)
{
    uint64_t *index = table_slot(&walk->block_at, address);
    if (*index)
        return &walk->blocks.items[*index - 1];

    struct walk_block block = {.start = address, .edges = {EDGE_UNASKED, EDGE_UNASKED}};
    for (block.last = address;; block.last = block.flow.next) {
        block.unreadable = !image_flow(walk->image, block.last, &block.flow);
        if (block.unreadable || block.flow.kind != FLOW_NEXT)
            break;
    }
    if (block.unreadable)
        block.flow = (struct flow){.kind = FLOW_TRAP, .next = block.last};
    block.plt_jump = image_is_plt_jump(walk->image, block.last, &block.flow);
    array_push(&walk->blocks, block);
    *index = walk->blocks.count;
    return &walk->blocks.items[*index - 1];
}

static bool is_direct(const struct walk_block *block)
{
    return block->flow.kind == FLOW_JUMP || block->flow.kind == FLOW_CALL;
}

static bool is_indirect(const struct walk_block *block)
{
    return block->flow.kind == FLOW_INDIRECT_JUMP || block->flow.kind == FLOW_INDIRECT_CALL;
}

typedef bool block_test(const struct walk_block *block, uint64_t address);

static bool never(const struct walk_block *block, uint64_t address)
{
    (void)block, (void)address;
    return false;
}

static bool contains(const struct walk_block *block, uint64_t address)
{
    return block->start <= address && address <= block->last;
}

static bool leads_to(const struct walk_block *block, uint64_t address)
{
    return block->flow.target == address;
}

/* Follow direct jumps and calls from `ip` to the first block that passes `stops`, or that needs a
 * packet to go on. NULL if they go round for ever, by Brent's method. */
static struct walk_block *follow(struct walk *walk, uint64_t ip, block_test *stops,
                                 uint64_t address)
{
    uint64_t mark = ip;
    for (uint64_t steps = 1;; steps++) {
        struct walk_block *block = block_at(walk, ip);
        if (!is_direct(block) || stops(block, address))
            return block;
        ip = block->flow.target;
        if (ip == mark)
            return NULL;
        if (!(steps & (steps - 1)))
            mark = ip;
    }
}

static void count_edge(struct walk_step *step, uint32_t id)
{
    step->ends_in_edge = id != EDGE_NONE;
    if (id == EDGE_NONE)
        return;
    struct hit *edge = step->edges;
    step->edges[step->edge_count] = (struct hit){id, 0};
    while (edge->id != id)
        edge++;
    step->edge_count += !edge->count;
    struct hit counted = {id, edge->count + 1};
    *edge = step->edges[step->edge_count - 1];
    step->edges[step->edge_count - 1] = counted;
}

static uint64_t take_conditional(struct walk *walk, struct walk_block *block, bool taken,
                                 struct walk_step *step)
{
    uint64_t destination = taken ? block->flow.target : block->flow.next;
    if (block->edges[taken] == EDGE_UNASKED)
        block->edges[taken] = image_edge(walk->image, block->last, destination);
    count_edge(step, block->edges[taken]);
    return destination;
}

static void take_indirect(struct walk *walk, const struct walk_block *block, uint64_t destination,
                          struct walk_step *step)
{
    if (is_indirect(block) && !block->plt_jump)
        count_edge(step, image_edge(walk->image, block->last, destination));
}

static bool knows_ip(const struct position *at)
{
    return at->phase == PHASE_ON || at->phase == PHASE_SYNCED;
}

static void move(struct position *at, enum phase phase, uint64_t ip)
{
    at->phase = phase;
    at->ip = ip;
}

/* Spend the branch results, until they run out or have to wait for a deferred TIP. */
static bool spend_bits(struct walk *walk, struct position *at, struct walk_step *step)
{
    while (at->bits != NO_BITS) {
        struct walk_block *block = follow(walk, at->ip, never, 0);
        step->ends_in_edge = false;
        if (!block)
            return false;
        if (block->unreadable) {
            step->unreadable = true;
            at->bits = NO_BITS;
            move(at, PHASE_BLIND, 0);
            return true;
        }
        if (block->flow.kind != FLOW_CONDITIONAL)
            return is_indirect(block);
        unsigned oldest = 1U << (30 - __builtin_clz(at->bits));
        move(at, PHASE_ON, take_conditional(walk, block, at->bits & oldest, step));
        at->bits = oldest | (at->bits & (oldest - 1));
    }
    return true;
}

static bool on_tnt(struct walk *walk, struct position *at, token packets, struct walk_step *step)
{
    for (; packets; packets >>= 8) {
        step->ends_in_edge = false;
        if (at->phase == PHASE_BLIND)
            return true;
        if (!knows_ip(at) || at->bits != NO_BITS)
            return false;
        at->bits = (packets & 0xff) >> 1;
        if (!spend_bits(walk, at, step))
            return false;
    }
    return true;
}

static bool follows_call(struct walk *walk, uint64_t address)
{
    struct flow flow;
    for (unsigned length = 2; length <= LONGEST_CALL; length++)
        if (image_flow(walk->image, address - length, &flow) && flow.next == address &&
            (flow.kind == FLOW_CALL || flow.kind == FLOW_INDIRECT_CALL))
            return true;
    return false;
}

static bool on_tip(struct walk *walk, struct position *at, uint64_t ip, struct walk_step *step)
{
    /* Some of the dropped results may belong after a deferred TIP. A return's is never deferred. */
    if (at->phase == PHASE_BLIND && walk->defers && !follows_call(walk, ip))
        return true;
    if (at->phase == PHASE_OFF)
        return false;
    if (knows_ip(at)) {
        const struct walk_block *block = follow(walk, at->ip, never, 0);
        if (!block || block->flow.kind == FLOW_CONDITIONAL)
            return false;
        step->unreadable = block->unreadable;
        take_indirect(walk, block, ip, step);
    }
    walk->defers |= at->bits != NO_BITS;
    move(at, PHASE_ON, ip);
    return spend_bits(walk, at, step);
}

/* A branch to `ip` has left the filter. It is still an edge if `ip` is traced. */
static bool leave_to(struct walk *walk, const struct position *at, uint64_t ip,
                     struct walk_step *step)
{
    struct walk_block *block = follow(walk, at->ip, leads_to, ip);
    if (!block)
        return false;
    if (block->flow.kind == FLOW_CONDITIONAL) {
        if (ip != block->flow.target && ip != block->flow.next)
            return false;
        take_conditional(walk, block, ip == block->flow.target, step);
    }
    take_indirect(walk, block, ip, step);
    step->ends_in_edge = false;
    return true;
}

static bool on_fup(struct walk *walk, struct position *at, uint64_t ip, struct walk_step *step)
{
    if (at->phase == PHASE_ASYNC)
        return false;
    if (knows_ip(at)) {
        const struct walk_block *block = follow(walk, at->ip, contains, ip);
        if (!block || !(contains(block, ip) || block->unreadable))
            return false;
        step->unreadable = !contains(block, ip);
    }
    switch (at->fup) {
    case FUP_STATUS:
        at->fup = FUP_EVENT;
        if (at->phase != PHASE_OFF)
            move(at, PHASE_ON, ip);
        return true;
    case FUP_EVENT:
        if (at->phase == PHASE_OFF)
            return false;
        move(at, PHASE_ASYNC, 0);
        return true;
    default:
        at->fup = FUP_IN_PSB_SEEN;
        move(at, PHASE_SYNCED, ip);
        return true;
    }
}

static bool in_psb(const struct position *at)
{
    return at->fup == FUP_IN_PSB || at->fup == FUP_IN_PSB_SEEN;
}

/* The packets that are about the trace, not about the program. */
static bool on_framing(struct position *at, enum token_kind kind)
{
    if (kind == TOKEN_STATUS) {
        if (!in_psb(at))
            at->fup = FUP_STATUS;
        return true;
    }
    if (kind == TOKEN_PSB) {
        bool between_events = at->fup == FUP_EVENT && at->phase != PHASE_ASYNC;
        at->fup = FUP_IN_PSB;
        return between_events || at->phase == PHASE_BLIND;
    }
    if (!in_psb(at) || (at->fup == FUP_IN_PSB && at->phase == PHASE_ON))
        return false;
    if (at->fup == FUP_IN_PSB)
        move(at, PHASE_OFF, 0);
    at->fup = FUP_EVENT;
    return true;
}

static bool advance(struct walk *walk, struct position *at, token packet, struct walk_step *step)
{
    enum token_kind kind = token_kind(packet);
    uint64_t ip = image_canonical(packet >> TOKEN_IP_SHIFT);
    if (kind == TOKEN_OVERFLOW) {
        *at = (struct position){.bits = NO_BITS, .phase = PHASE_BLIND, .fup = FUP_STATUS};
        return true;
    }
    if (at->bits != NO_BITS && kind != TOKEN_TIP)
        return false;
    if (kind == TOKEN_STATUS || kind == TOKEN_PSB || kind == TOKEN_PSB_END)
        return on_framing(at, kind);
    if (kind == TOKEN_FUP) {
        bool after_overflow = at->phase == PHASE_BLIND && at->fup == FUP_STATUS;
        bool fits = on_fup(walk, at, ip, step);
        if (after_overflow)
            at->phase = PHASE_SYNCED;
        return fits;
    }
    if (in_psb(at))
        return false;

    at->fup = FUP_EVENT;
    if (kind == TOKEN_TNT)
        return on_tnt(walk, at, packet, step);
    if (kind == TOKEN_TIP)
        return on_tip(walk, at, ip, step);
    if (kind == TOKEN_ENABLE) {
        bool fits = at->phase != PHASE_ON && at->phase != PHASE_ASYNC;
        move(at, PHASE_ON, ip);
        return fits;
    }
    bool fits = at->phase != PHASE_OFF &&
                (!(packet & TOKEN_HAS_IP) || !knows_ip(at) || leave_to(walk, at, ip, step));
    move(at, PHASE_OFF, 0);
    return fits;
}

bool walk_step(struct walk *walk, walk_state state, token packet, struct walk_step *step)
{
    struct position at = unpack(state);
    *step = (struct walk_step){0};
    bool fits = advance(walk, &at, packet, step);
    step->next = pack(at);
    return fits;
}
