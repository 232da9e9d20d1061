/* measure.h: SLIME's properties of a run, from its edges (docs/properties.md).
 *
 * Code is analysed when a run first reaches it, and what each edge implies is kept, so measuring
 * takes time in proportion to the run's edges. */
#pragma once
#include "props/counts.h"
#include "props/program.h"

/* The properties that a trace fixes. */
struct trace_properties {
    uint32_t bit_num, cmp_const_num, mem_num, func_num, loop_num, global_num, global_assign_num;
};

/* Those that change as the campaign learns. */
struct dynamic_properties {
    uint32_t untouch_num, crash_num;
};

/* A run's blocks, in about a bit each. One allocation, which the caller frees with free(). */
struct block_set;

struct measure;

/* Borrows the program. */
struct measure *measure_create(struct program *program);
void measure_destroy(struct measure *measure);

/* Measure one run. Returns its blocks, to be stored with the seed. */
struct block_set *measure_trace(struct measure *measure, struct hits hits,
                                struct trace_properties *properties);

/* Mark the block that holds `place`, and its predecessors and successors, as near a crash. For a
 * frame other than the innermost, pass the return address minus one. */
void measure_mark_crash(struct measure *measure, location place);

/* Take in which edges normally exiting inputs have taken: `seen` has a byte for each edge id,
 * nonzero if taken. Call this once before each round of measure_dynamic(). */
void measure_refresh(struct measure *measure, const uint8_t *seen);

/* A stored seed's properties as of the last refresh. */
struct dynamic_properties measure_dynamic(const struct measure *measure,
                                          const struct block_set *blocks);

/* The next token for an automatic dictionary: a constant (little-endian, 2 to 8 bytes) or a string
 * (2 to TOKEN_LIMIT bytes) that code in the traces measured so far compares against. Each is given
 * once, and lasts until the next call on `measure`. False if there is none for now. */
bool measure_next_token(struct measure *measure, struct bytes *token);
