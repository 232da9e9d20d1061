/* A libFuzzer target: no bytes crash or hang the decoder, and what its memo remembers from earlier
 * inputs changes no count. Some inputs come from the encoder. */
#include "tests/pt/synthetic.h"
#include "util/alloc.h"

#define SMALL_MEMO 300

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);

struct fixture {
    struct synthetic program;
    struct recording recording;
    struct decoder *decoders[2];
    struct counts counts[2];
};

/* libFuzzer passes no context. */
static struct fixture *fixture(void)
{
    static struct fixture *shared;
    if (!shared) {
        shared = alloc_zeroed(1, sizeof *shared);
        struct image *image = &shared->program.image;
        synthetic_init(&shared->program, 1);
        shared->decoders[0] = decoder_create(image, &shared->recording, DECODER_MEMO_LIMIT);
        shared->decoders[1] = decoder_create(image, &shared->recording, SMALL_MEMO);
    }
    return shared;
}

static void clear_counts(struct fixture *shared)
{
    size_t size = program_edge_count(shared->program.image.program) * sizeof(uint32_t);
    for (size_t i = 0; i < 2; i++)
        memset(shared->counts[i].count, 0, size);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed)
{
    if (seed % 32)
        return LLVMFuzzerMutate(data, size, limit);
    struct noise noise = noise_seeded(seed / 32);
    noise.overflow = 200;
    branch_list branches = {0};
    synthetic_run(&fixture()->program, &(struct rng){seed}, 100, true, &branches,
                  fixture()->counts);
    byte_list trace = synthetic_trace(&branches, &noise);
    size = MIN(trace.count, limit);
    if (size)
        memcpy(data, trace.items, size);
    array_free(&trace);
    array_free(&branches);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fixture *shared = fixture();
    struct noise noise = noise_seeded(size);
    shared->recording = (struct recording){noise.cpu, synthetic_filter(noise.filter_limit)};
    clear_counts(shared);
    for (size_t i = 0; i < 2; i++)
        decoder_run(shared->decoders[i], (struct bytes){data, size}, &shared->counts[i]);
    size_t edges = program_edge_count(shared->program.image.program);
    if (memcmp(shared->counts[0].count, shared->counts[1].count, edges * sizeof(uint32_t)) != 0)
        abort();
    return 0;
}
