#include "fuzz/crash/shrink.h"

#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"

#define BLANK ((uint8_t)'0')
/* No pass makes more trials than this, so a large input that stays large is not cut bytewise. */
#define PASS_LIMIT 2048
/* Sweeping an input of this size takes about as many. */
#define SWEEP_LIMIT 64

static void start_passes(struct shrink *shrink, enum shrink_phase phase)
{
    shrink->phase = phase;
    shrink->shortened = false;
    shrink->end = shrink->size;
    shrink->span = shrink->size ? (size_t)1 << (63 - __builtin_clzl(shrink->size)) : 0;
    if (phase == SHRINK_SWEEPING)
        shrink->span = shrink->size;
}

void shrink_start(struct shrink *shrink, struct bytes input)
{
    *shrink = (struct shrink){alloc_copy(input.data, input.size), input.size,
                              alloc_copy(input.data, input.size)};
    start_passes(shrink, SHRINK_HALVING);
}

void shrink_free(struct shrink *shrink)
{
    free(shrink->data);
    free(shrink->trial);
    *shrink = (struct shrink){0};
}

static void next_pass(struct shrink *shrink)
{
    shrink->span = shrink->phase == SHRINK_SWEEPING ? shrink->span - 1 : shrink->span / 2;
    shrink->end = shrink->size;
    if (shrink->span * PASS_LIMIT >= MAX(shrink->size, 1))
        return;
    if (shrink->phase == SHRINK_BLANKING)
        shrink->span = 0;
    else if (shrink->phase == SHRINK_HALVING && shrink->shortened)
        start_passes(shrink, SHRINK_HALVING);
    else if (shrink->phase == SHRINK_HALVING && shrink->size <= SWEEP_LIMIT)
        start_passes(shrink, SHRINK_SWEEPING);
    else
        start_passes(shrink, SHRINK_BLANKING);
}

bool shrink_next(struct shrink *shrink, struct bytes *trial)
{
    while (shrink->span) {
        bool sweeping = shrink->phase == SHRINK_SWEEPING;
        if (shrink->end < (sweeping ? shrink->span : 1)) {
            next_pass(shrink);
            continue;
        }
        size_t end = shrink->end, start = end - MIN(shrink->span, end);
        size_t blanks = shrink->phase == SHRINK_BLANKING ? end - start : 0;
        shrink->end = sweeping ? end - 1 : start;
        memset(mempcpy(shrink->trial, shrink->data, start), BLANK, blanks);
        if (blanks && memcmp(shrink->trial + start, shrink->data + start, blanks) == 0)
            continue;
        memcpy(shrink->trial + start + blanks, shrink->data + end, shrink->size - end);
        shrink->trial_size = start + blanks + shrink->size - end;
        *trial = (struct bytes){shrink->trial, shrink->trial_size};
        return true;
    }
    return false;
}

void shrink_accept(struct shrink *shrink)
{
    shrink->shortened |= shrink->trial_size < shrink->size;
    shrink->size = shrink->trial_size;
    shrink->end = MIN(shrink->end, shrink->size);
    memcpy(shrink->data, shrink->trial, shrink->size);
}
