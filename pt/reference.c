#include "pt/reference.h"

#include "util/alloc.h"

#define PSB_SIZE       16
#define IP_FORM_BITS   0xe0
#define OPCODE_TIP_PGE 0x11
/* PSB, MODE.Exec for 64 bits, PSBEND. */
static const uint8_t prefix[] = {0x02, 0x82, 0x02, 0x82, 0x02, 0x82, 0x02, 0x82, 0x02, 0x82,
                                 0x02, 0x82, 0x02, 0x82, 0x02, 0x82, 0x99, 0x01, 0x02, 0x23};

struct run {
    struct pt_insn_decoder *decoder;
    struct image *image;
    struct counts *counts;
    struct reference_totals totals;
    bool wrong_before_abort; /* erratum BDM64 */
    struct pt_insn branch;   /* the last instruction, while its successor is unknown */
    bool has_branch;
    /* Brent's method: libipt would follow a loop that needs no packets for ever. */
    uint64_t mark, steps;
};

/* Turn a mark at the start into what it means there: that tracing comes on, or nothing. */
static void open_at_mark(const struct recording *recording, uint8_t *trace, size_t size)
{
    struct pt_config config = recording_config(recording, trace, size);
    struct pt_packet_decoder *parser = pt_pkt_alloc_decoder(&config);
    struct pt_packet first;
    bool is_mark = parser && pt_pkt_sync_set(parser, 0) >= 0 &&
                   pt_pkt_next(parser, &first, sizeof first) > 0 &&
                   (first.type == ppt_tip || first.type == ppt_tip_pgd) &&
                   first.payload.ip.ipc != pt_ipc_suppressed &&
                   address_range_holds(recording->marks, first.payload.ip.ip);
    pt_pkt_free_decoder(parser);
    if (is_mark && first.type == ppt_tip)
        *trace = (*trace & IP_FORM_BITS) | OPCODE_TIP_PGE;
    else if (is_mark)
        memset(trace, 0, first.size);
}

struct pt_config reference_config(const struct recording *recording, struct bytes trace)
{
    /* The prefix says that tracing is off, which a trace's own first PSB may contradict. */
    size_t pads = 0;
    while (pads < trace.size && !trace.data[pads])
        pads++;
    bool synced = trace.size - pads >= PSB_SIZE && !memcmp(trace.data + pads, prefix, PSB_SIZE);
    size_t added = synced ? 0 : sizeof prefix;
    /* libipt 2.0.5 reads past a PSB that is cut off. */
    uint8_t *copy = alloc_zeroed(added + trace.size + PSB_SIZE, 1);
    memcpy(copy, prefix, added);
    if (trace.size)
        memcpy(copy + added, trace.data, trace.size);
    open_at_mark(recording, copy + added, trace.size);
    return recording_config(recording, copy, added + trace.size);
}

size_t reference_first_psb(struct bytes trace)
{
    const uint8_t *psb = memmem(trace.data, trace.size, prefix, PSB_SIZE);
    if (!psb)
        return trace.size;
    /* The packet before it may end in the same two bytes. */
    size_t offset = (size_t)(psb - trace.data);
    while (offset + PSB_SIZE + 2 <= trace.size &&
           !memcmp(trace.data + offset + 2, prefix, PSB_SIZE))
        offset += 2;
    return offset;
}

static int read_code(uint8_t *buffer, size_t size, const struct pt_asid *asid, uint64_t ip,
                     void *image)
{
    (void)asid;
    size_t done = image_read(image, ip, buffer, size);
    return done ? (int)done : -pte_nomap;
}

/* Of the near jumps and calls, only the indirect ones have the opcode FF. */
static bool is_indirect(const struct pt_insn *insn)
{
    if (insn->iclass != ptic_jump && insn->iclass != ptic_call)
        return false;
    for (unsigned i = 0; i < insn->size; i++)
        if (insn->raw[i] == 0xe8 || insn->raw[i] == 0xe9 || insn->raw[i] == 0xeb)
            return false;
        else if (insn->raw[i] == 0xff)
            break;
    return true;
}

static bool is_plt_jump(const struct image *image, const struct pt_insn *insn)
{
    struct flow flow;
    return insn->iclass == ptic_jump && insn->mode == ptem_64bit &&
           instruction_flow(&flow, (struct bytes){insn->raw, insn->size}, insn->ip) &&
           image_is_plt_jump(image, insn->ip, &flow);
}

/* The program has got to `ip`. */
static void arrive(struct run *run, uint64_t ip)
{
    if (!run->has_branch)
        return;
    run->has_branch = false;
    ++*(run->branch.iclass == ptic_cond_jump ? &run->totals.conditional : &run->totals.indirect);
    if (is_plt_jump(run->image, &run->branch))
        return;
    uint32_t id = image_edge(run->image, run->branch.ip, ip);
    if (id != EDGE_NONE)
        counts_add(run->counts, id, 1);
}

/* NULL for an event that does not say where the program is. */
static const uint64_t *event_ip(const struct pt_event *event)
{
    if (event->type == ptev_async_disabled)
        return &event->variant.async_disabled.at;
    if (event->type == ptev_async_branch)
        return &event->variant.async_branch.from;
    if (event->ip_suppressed)
        return NULL;
    switch (event->type) {
    case ptev_disabled:
        return &event->variant.disabled.ip;
    case ptev_exec_mode:
        return &event->variant.exec_mode.ip;
    case ptev_tsx:
        return &event->variant.tsx.ip;
    default:
        return NULL;
    }
}

static int take_event(struct run *run)
{
    struct pt_event event;
    int status = pt_insn_event(run->decoder, &event, sizeof event);
    if (status < 0)
        return status;
    run->steps = 0;
    run->totals.overflows += event.type == ptev_overflow;
    if (event.type == ptev_tsx && event.variant.tsx.aborted && run->wrong_before_abort)
        run->has_branch = false;
    const uint64_t *ip = event_ip(&event);
    if (ip)
        arrive(run, *ip);
    else if (event.type == ptev_overflow || event.type == ptev_disabled)
        run->has_branch = false;
    return status;
}

static bool goes_round(struct run *run, const struct pt_insn *insn)
{
    bool direct = insn->iclass == ptic_jump || insn->iclass == ptic_call;
    if (run->has_branch || (!direct && insn->iclass != ptic_other && insn->iclass != ptic_ptwrite))
        run->steps = 0;
    else if (run->steps && insn->ip == run->mark)
        return true;
    else if (run->steps++, !(run->steps & (run->steps - 1)))
        run->mark = insn->ip;
    return false;
}

static int take_instruction(struct run *run)
{
    struct pt_insn insn = {0};
    int status = pt_insn_next(run->decoder, &insn, sizeof insn);
    if (insn.ip)
        arrive(run, insn.ip);
    run->totals.instructions += status >= 0;
    run->branch = insn;
    run->has_branch = insn.iclass == ptic_cond_jump || is_indirect(&insn);
    return status >= 0 && goes_round(run, &insn) ? -pte_bad_query : status;
}

/* Decode from the next PSB to the first error or the end. */
static int take_stretch(struct run *run)
{
    run->has_branch = false;
    run->steps = 0;
    int status = pt_insn_sync_forward(run->decoder);
    while (status >= 0) {
        if (status & pts_event_pending)
            status = take_event(run);
        else if (status & pts_eos)
            status = -pte_eos;
        else
            status = take_instruction(run);
    }
    return status;
}

struct reference_totals reference_decode(struct image *image, const struct recording *recording,
                                         struct bytes trace, struct counts *counts)
{
    struct pt_config config = reference_config(recording, trace);
    struct run run = {.decoder = pt_insn_alloc_decoder(&config),
                      .image = image,
                      .counts = counts,
                      .wrong_before_abort = config.errata.bdm64};
    if (!run.decoder)
        abort();
    pt_image_set_callback(pt_insn_get_image(run.decoder), read_code, image);

    /* Each error uses up a PSB, unless libipt is stuck on one. */
    while (take_stretch(&run) != -pte_eos && run.totals.errors++ < trace.size / PSB_SIZE)
        continue;
    pt_insn_free_decoder(run.decoder);
    free(config.begin);
    return run.totals;
}
