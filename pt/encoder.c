#include "pt/encoder.h"

#include <stdlib.h>

#include "util/alloc.h"

#define CALL_DEPTH   64
#define LONGEST_CALL 15
#define LONGEST_GAP  40 /* branches lost to one overflow */
#define USER_END     ((uint64_t)1 << 47)

struct encoder {
    struct packets packets;
    const struct noise *noise;
    struct pt_errata errata;
    struct filter filter;

    uint64_t ip;  /* the next instruction, or the last that is known */
    bool running; /* in user mode */
    bool on;      /* the packets so far say that it is being traced */
    bool started; /* ever */
    bool stopped; /* since the last packet */
    unsigned gap; /* branches still to be lost */
    uint64_t calls[CALL_DEPTH];
    unsigned call_count;
};

struct encoder *encoder_create(const struct noise *noise, const struct filter *filter,
                               packet_sink *sink, void *context)
{
    struct encoder *encoder = alloc_zeroed(1, sizeof *encoder);
    packets_init(&encoder->packets, noise, sink, context);
    encoder->noise = noise;
    encoder->errata = recording_errata(&noise->cpu);
    encoder->filter = *filter;
    encoder->stopped = true;
    return encoder;
}

void encoder_destroy(struct encoder *encoder)
{
    packets_free(&encoder->packets);
    free(encoder);
}

static bool chance(struct encoder *encoder, unsigned rate)
{
    return packets_chance(&encoder->packets, rate);
}

static bool passes(const struct encoder *encoder, uint64_t ip)
{
    return filter_covers(&encoder->filter, (struct address_range){ip, ip + 1});
}

/* A PSB+ up to where PSBEND, or an overflow, ends it. */
static void begin_psb(struct encoder *encoder, bool with_ip)
{
    struct packets *packets = &encoder->packets;
    bool ratio_first = chance(encoder, 2);
    packets_plain(packets, ppt_psb);
    encoder->call_count = 0;
    if (ratio_first)
        packets_plain(packets, ppt_cbr);
    if (chance(encoder, 4)) {
        packets_plain(packets, ppt_pip);
        packets_plain(packets, ppt_vmcs);
    }
    if (with_ip) {
        packets_tsx(packets, (struct pt_packet_mode_tsx){0});
        packets_plain(packets, ppt_mode);
        packets_ip(packets, ppt_fup, encoder->ip);
    }
    if (!ratio_first)
        packets_plain(packets, ppt_cbr);
}

static void send_psb(struct encoder *encoder, bool with_ip)
{
    begin_psb(encoder, with_ip);
    packets_plain(&encoder->packets, ppt_psbend);
}

/* Go on at `ip` from where nothing was traced. */
static void enter(struct encoder *encoder, uint64_t ip)
{
    struct packets *packets = &encoder->packets;
    encoder->ip = ip;
    encoder->running = true;
    if (!passes(encoder, ip) || encoder->gap)
        return;
    bool psb = !encoder->started || chance(encoder, encoder->noise->psb / 4);
    bool spurious_ip = psb && encoder->started && encoder->errata.bdm70 && chance(encoder, 2);
    if (psb)
        send_psb(encoder, spurious_ip);
    else if (encoder->stopped)
        packets_plain(packets, ppt_cbr);
    if ((psb || encoder->stopped) && !spurious_ip)
        packets_plain(packets, ppt_mode);
    if (spurious_ip) /* the next IP is not compressed against it */
        packets->last_ip = 0;
    else if (encoder->stopped && !psb) /* nor is the first after a restart against anything */
        packets->last_ip = UINT64_MAX;
    packets_ip(packets, ppt_tip_pge, ip);
    encoder->on = encoder->started = true;
    encoder->stopped = false;
}

static void turn_off(struct encoder *encoder)
{
    encoder->on = false;
    encoder->call_count = 0;
}

static void enter_kernel(struct encoder *encoder, bool by_event)
{
    if (encoder->on && by_event)
        packets_ip(&encoder->packets, ppt_fup, encoder->ip);
    if (encoder->on)
        packets_plain(&encoder->packets, ppt_tip_pgd);
    turn_off(encoder);
}

static void begin_gap(struct encoder *encoder)
{
    if (chance(encoder, 4))
        begin_psb(encoder, true);
    packets_plain(&encoder->packets, ppt_ovf);
    encoder->gap = 1 + (unsigned)rng_below(&encoder->packets.rng, LONGEST_GAP);
    turn_off(encoder);
}

static void end_gap(struct encoder *encoder)
{
    struct packets *packets = &encoder->packets;
    encoder->gap = 0;
    encoder->on = encoder->running && passes(encoder, encoder->ip);
    if (!encoder->on) {
        if (encoder->errata.apl11 && chance(encoder, 2))
            packets_plain(packets, ppt_tip_pgd);
        else if (encoder->errata.apl12 && chance(encoder, 2))
            packets_ip(packets, ppt_fup, encoder->ip);
        packets->last_ip = 0;
    } else if (!encoder->errata.skd010 || encoder->noise->defers_tips || chance(encoder, 2)) {
        packets_ip(packets, ppt_fup, encoder->ip);
    } else if (chance(encoder, 2)) {
        send_psb(encoder, true);
    }
}

/* An empty transaction, since an aborted branch would count. */
static void send_transaction(struct encoder *encoder, bool aborts, bool wrong_tip)
{
    struct packets *packets = &encoder->packets;
    packets_tsx(packets, (struct pt_packet_mode_tsx){.intx = 1});
    packets_ip(packets, ppt_fup, encoder->ip);
    if (wrong_tip)
        packets_ip(packets, ppt_tip, encoder->ip);
    packets_tsx(packets, (struct pt_packet_mode_tsx){.abrt = aborts});
    packets_ip(packets, ppt_fup, encoder->ip);
    if (aborts)
        packets_ip(packets, ppt_tip, encoder->ip);
}

/* Whatever may come between two instructions. */
static void disturb(struct encoder *encoder, bool before_indirect)
{
    const struct noise *noise = encoder->noise;
    if (chance(encoder, noise->psb))
        send_psb(encoder, true);
    while (chance(encoder, noise->interrupt)) {
        enter_kernel(encoder, true);
        encoder->stopped = chance(encoder, 4);
        enter(encoder, encoder->ip);
    }
    if (chance(encoder, noise->transaction)) {
        bool aborts = chance(encoder, 2);
        send_transaction(encoder, aborts, aborts && before_indirect && encoder->errata.bdm64);
    }
    if (chance(encoder, noise->overflow))
        begin_gap(encoder);
}

static void leave_filter(struct encoder *encoder, const struct branch *branch)
{
    bool direct = branch->kind == BRANCH_JUMP || branch->kind == BRANCH_CALL;
    if (branch->kind == BRANCH_TAKEN || (direct && encoder->errata.skl014 && chance(encoder, 2)))
        packets_plain(&encoder->packets, ppt_tip_pgd);
    else
        packets_ip(&encoder->packets, ppt_tip_pgd, branch->to);
    turn_off(encoder);
}

static void send_return(struct encoder *encoder, uint64_t to)
{
    if (encoder->call_count && to - encoder->calls[--encoder->call_count] <= LONGEST_CALL) {
        packets_result(&encoder->packets, true);
        return;
    }
    encoder->call_count = 0;
    packets_ip(&encoder->packets, ppt_tip, to);
}

static void note_call(struct encoder *encoder, const struct branch *call)
{
    bool zero_length = call->kind == BRANCH_CALL && call->to == call->from + 5;
    if (!encoder->noise->compresses_returns || zero_length)
        return;
    encoder->call_count %= CALL_DEPTH;
    encoder->calls[encoder->call_count++] = call->from;
}

static bool is_indirect(const struct branch *branch)
{
    return branch->kind == BRANCH_INDIRECT_JUMP || branch->kind == BRANCH_INDIRECT_CALL;
}

static void send_branch(struct encoder *encoder, const struct branch *branch)
{
    if (branch->kind != BRANCH_NOT_TAKEN && !passes(encoder, branch->to)) {
        leave_filter(encoder, branch);
        return;
    }
    if (branch->kind == BRANCH_TAKEN || branch->kind == BRANCH_NOT_TAKEN)
        packets_result(&encoder->packets, branch->kind == BRANCH_TAKEN);
    if (branch->kind == BRANCH_RETURN)
        send_return(encoder, branch->to);
    if (is_indirect(branch))
        packets_deferrable_tip(&encoder->packets, branch->to);
    if (branch->kind == BRANCH_CALL || branch->kind == BRANCH_INDIRECT_CALL)
        note_call(encoder, branch);
}

static void add(struct encoder *encoder, const struct branch *branch)
{
    if (branch->kind == BRANCH_RESUME) {
        enter_kernel(encoder, true);
        enter(encoder, branch->to);
        return;
    }
    if (!encoder->running)
        return;
    if (encoder->on) {
        /* Events land at the start of the block, or inside it just before its branch. */
        bool inside = chance(encoder, 2);
        if (inside)
            encoder->ip = branch->from;
        disturb(encoder, inside && is_indirect(branch));
    }
    encoder->ip = branch->from;
    /* A branch to an address that is not canonical faults before it is taken. */
    bool faults = branch->kind == BRANCH_INTERRUPT || branch->to >= USER_END;
    if (faults || branch->kind == BRANCH_SYSCALL) {
        enter_kernel(encoder, branch->kind != BRANCH_SYSCALL);
        encoder->running = false;
    } else if (encoder->on) {
        send_branch(encoder, branch);
        encoder->ip = branch->to;
    } else {
        enter(encoder, branch->to);
    }
}

void encoder_add(struct encoder *encoder, const struct branch *branches, size_t count)
{
    if (count && encoder->running && !encoder->on)
        enter(encoder, encoder->ip);
    for (size_t i = 0; i < count; i++) {
        add(encoder, &branches[i]);
        if (encoder->gap && !--encoder->gap)
            end_gap(encoder);
    }
}

void encoder_stop(struct encoder *encoder)
{
    encoder->gap = 0;
    enter_kernel(encoder, true);
    encoder->stopped = true;
    packets_flush(&encoder->packets);
}
