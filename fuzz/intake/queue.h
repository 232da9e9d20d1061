/* queue.h: the owner of new inputs. It saves and measures each, and gives it to the scheduler. */
#pragma once
#include "fuzz/crash/fill_check.h"
#include "fuzz/crash/heap_check.h"
#include "fuzz/mutate/dictionary.h"
#include "fuzz/run/novelty.h"
#include "fuzz/store/corpus.h"
#include "fuzz/store/stats.h"
#include "props/measure.h"
#include "sched/sched.h"

/* Set the fields above the gap, which are borrowed, and call queue_open(). It must not move. */
struct queue {
    struct corpus *corpus;
    struct novelty *novelty;
    const uint8_t *seen; /* executor_seen() for the outcome of the queue's inputs */
    struct measure *measure;
    struct dictionary *dictionary;
    struct heap_check *heap_check; /* NULL if it is off */
    struct fill_check *fill_check; /* the same */
    struct stats *stats;

    struct sched *sched;
    uint32_t visited;      /* the entry being fuzzed, or SEED_NONE between visits */
    uint64_t last_find_ns; /* 0 before this session's first */
    bool measure_is_stale;
    ARRAY(uint32_t) edge_ids; /* scratch */
};

void queue_open(struct queue *queue, const struct sched_settings *settings, uint64_t random_seed);
/* Does nothing to a zeroed struct. */
void queue_close(struct queue *queue);

/* Save an input and schedule it, in the place of another if its origin says so. */
int queue_add(struct queue *queue, struct bytes input, const struct assessment *assessment,
              const struct origin *origin, struct error *error);

/* Schedule a file that an earlier session saved, and that has run under `chance`. */
void queue_adopt(struct queue *queue, const struct listed_input *file, struct bytes input,
                 uint64_t chance, const struct assessment *assessment);

/* Whether the input was made in the present visit. */
bool queue_is_visiting(const struct queue *queue, const struct origin *origin);
