#include "tests/pt/synthetic.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pt/encoder.h"
#include "util/alloc.h"

#define BASE       ((uint64_t)0x2000fffe0000) /* parts differ in each width of an IP */
#define PART_SIZE  ((size_t)0x10000)
#define BLOCKS     60 /* in a part */
#define BLOCK_SIZE 16
#define DEPTH      32

/* Every block has its branch at its end, so the next block follows it. */
struct synthetic_block {
    enum branch_kind kind;
    unsigned length; /* of the branch */
    size_t target;
};

static uint64_t start_of(size_t block)
{
    return BASE + block / BLOCKS * PART_SIZE + block % BLOCKS * BLOCK_SIZE;
}

static void write_block(struct synthetic *program, struct rng *rng, size_t index)
{
    static const struct form {
        enum branch_kind kind;
        unsigned length;
        bool relative;
        uint8_t code[3];
    } forms[] = {
        {BRANCH_RETURN, 1, false, {0xc3}},
        {BRANCH_RETURN, 2, false, {0xf3, 0xc3}},
        {BRANCH_TAKEN, 6, true, {0x0f, 0x84}},
        {BRANCH_TAKEN, 6, true, {0x0f, 0x8c}},
        {BRANCH_TAKEN, 6, true, {0x0f, 0x85}},
        {BRANCH_TAKEN, 6, true, {0x0f, 0x82}},
        {BRANCH_TAKEN, 6, true, {0x0f, 0x83}},
        {BRANCH_TAKEN, 6, true, {0x0f, 0x88}},
        {BRANCH_JUMP, 5, true, {0xe9}},
        {BRANCH_CALL, 5, true, {0xe8}},
        {BRANCH_INDIRECT_JUMP, 3, false, {0x3e, 0xff, 0xe0}}, /* notrack */
        {BRANCH_INDIRECT_CALL, 2, false, {0xff, 0xd0}},
        {BRANCH_SYSCALL, 2, false, {0x0f, 0x05}},
    };
    /* endbr64 and rep movsb */
    static const uint8_t opening[] = {0xf3, 0x0f, 0x1e, 0xfa, 0xf3, 0xa4};
    size_t left = BLOCKS - 1 - index % BLOCKS;
    const struct form *form = &forms[left ? rng_below(rng, COUNT_OF(forms)) : 0];
    size_t target = index / BLOCKS * BLOCKS + rng_below(rng, BLOCKS);
    if (form->kind != BRANCH_TAKEN) /* forwards, so that every loop has a way out */
        target = index + 1 + rng_below(rng, left);
    if (form->kind != BRANCH_TAKEN && index / BLOCKS == PART_LIBRARY && !rng_below(rng, 4))
        target = PART_OUTSIDE * BLOCKS + rng_below(rng, BLOCKS);
    program->blocks[index] = (struct synthetic_block){form->kind, form->length, target};

    uint8_t *end = program->memory + (start_of(index) - BASE) + BLOCK_SIZE;
    int32_t distance = (int32_t)(start_of(target) - start_of(index) - BLOCK_SIZE);
    memset(end - BLOCK_SIZE, 0x90, BLOCK_SIZE);
    memcpy(end - BLOCK_SIZE, opening, sizeof opening);
    memcpy(end - form->length, form->code, MIN(form->length, sizeof form->code));
    if (form->relative)
        memcpy(end - sizeof distance, &distance, sizeof distance);
}

static struct address_range range_of(enum part part)
{
    return (struct address_range){BASE + part * PART_SIZE, BASE + (part + 1) * PART_SIZE};
}

static bool is_traced(enum part part)
{
    return part == PART_TRACED || part == PART_LIBRARY;
}

void synthetic_init(struct synthetic *program, uint64_t seed)
{
    struct rng rng = {seed};
    *program = (struct synthetic){
        .image.program = program_create(NULL),
        .blocks = alloc_zeroed(PART_COUNT * BLOCKS, sizeof *program->blocks),
        .memory = mmap((void *)BASE, PART_COUNT * PART_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
        .descriptor = open("/proc/self/mem", O_RDONLY),
    };
    if (program->memory == MAP_FAILED)
        abort();
    for (size_t i = 0; i < PART_COUNT * BLOCKS; i++)
        write_block(program, &rng, i);

    for (enum part part = 0; part < PART_COUNT; part++) {
        struct address_range range = range_of(part);
        struct mapping mapping = {.start = range.start, .end = range.end, .protection = PROT_EXEC};
        mapping.protection |= part == PART_GENERATED ? PROT_WRITE : 0;
        if (is_traced(part))
            image_add_raw(&program->image, (struct bytes){(uint8_t *)range.start, PART_SIZE},
                          range.start);
        else
            image_add_layout(&program->image, &(struct layout){{&mapping, 1}}, program->descriptor);
    }
}

void synthetic_free(struct synthetic *program)
{
    image_clear(&program->image);
    program_destroy(program->image.program);
    munmap(program->memory, PART_COUNT * PART_SIZE);
    close(program->descriptor);
    free(program->blocks);
}

struct filter synthetic_filter(unsigned limit)
{
    struct filter filter = {0};
    filter_add(&filter, range_of(PART_TRACED), MIN(limit, 1));
    filter_add(&filter, range_of(PART_LIBRARY), MIN(limit, 1));
    return filter;
}

static bool is_call(enum branch_kind kind)
{
    return kind == BRANCH_CALL || kind == BRANCH_INDIRECT_CALL;
}

/* As in real code, only a return leads to just after a call. */
static size_t any_block(const struct synthetic *program, struct rng *rng, bool generated)
{
    size_t block;
    do
        block = rng_below(rng, PART_COUNT * BLOCKS);
    while ((!generated && block / BLOCKS == PART_GENERATED) ||
           (block && is_call(program->blocks[block - 1].kind)));
    return block;
}

static void count_edge(struct synthetic *program, struct branch branch, struct counts *counts)
{
    struct edge edge = {location_make(IMAGE_RAW_MODULE, branch.from),
                        location_make(IMAGE_RAW_MODULE, branch.to)};
    bool decides = branch.kind == BRANCH_TAKEN || branch.kind == BRANCH_NOT_TAKEN ||
                   branch.kind == BRANCH_INDIRECT_JUMP || branch.kind == BRANCH_INDIRECT_CALL;
    if (decides && is_traced((branch.from - BASE) / PART_SIZE) &&
        is_traced((branch.to - BASE) / PART_SIZE))
        counts_add(counts, program_edge_id(program->image.program, edge), 1);
}

void synthetic_run(struct synthetic *program, struct rng *rng, size_t length, bool enters_generated,
                   branch_list *branches, struct counts *counts)
{
    size_t stack[DEPTH];
    size_t depth = 0;
    size_t at = any_block(program, rng, false);
    array_push(branches, (struct branch){0, start_of(at), BRANCH_RESUME});
    while (length--) {
        const struct synthetic_block *block = &program->blocks[at];
        struct branch branch = {start_of(at) + BLOCK_SIZE - block->length, 0, block->kind};
        size_t next = block->target;
        if (!rng_below(rng, 100)) /* a signal */
            branch.kind = BRANCH_INTERRUPT;
        if (branch.kind == BRANCH_TAKEN && rng_below(rng, 2))
            branch.kind = BRANCH_NOT_TAKEN;
        if (branch.kind == BRANCH_NOT_TAKEN || branch.kind == BRANCH_SYSCALL)
            next = at + 1;
        else if (branch.kind == BRANCH_RETURN && depth)
            next = stack[--depth];
        else if (branch.kind >= BRANCH_INDIRECT_JUMP)
            next = any_block(program, rng, enters_generated);
        if (is_call(branch.kind)) {
            depth %= DEPTH;
            stack[depth++] = at + 1;
        }
        if (branch.kind >= BRANCH_SYSCALL) {
            array_push(branches, branch);
            branch = (struct branch){.kind = BRANCH_RESUME};
        }
        at = next;
        branch.to = start_of(at);
        array_push(branches, branch);
        count_edge(program, branch, counts);
    }
    array_push(branches, (struct branch){start_of(at), 0, BRANCH_INTERRUPT});
}

static void append(void *context, struct bytes packets)
{
    byte_list *trace = context;
    array_reserve(trace, trace->count + packets.size);
    memcpy(trace->items + trace->count, packets.data, packets.size);
    trace->count += packets.size;
}

byte_list synthetic_trace(const branch_list *branches, const struct noise *noise)
{
    byte_list trace = {0};
    struct filter filter = synthetic_filter(noise->filter_limit);
    struct encoder *encoder = encoder_create(noise, &filter, append, &trace);
    encoder_add(encoder, branches->items, branches->count);
    encoder_stop(encoder);
    encoder_destroy(encoder);
    return trace;
}
