/* sched.h: SLIME, the seed scheduler. Numbers in, decisions out; it reads no clock and no file.
 *
 *     struct visit visit = sched_next(sched, now);
 *     if (visit.trim)
 *         trim it, then sched_revise();
 *     while ((count = sched_grant(sched, now, EXECUTOR_BATCH_LIMIT)))
 *         for each of `count` mutants, once it has run:
 *             old = sched_observe(sched, &mutant);
 *             if it is new: calibrate it, save it, sched_add();
 *             else if (old != SEED_NONE): calibrate it, and if sched_prefers(): save it,
 *                                         sched_replace();
 *
 * `now` is in nanoseconds from any origin that stays the same for the life of the struct. */
#pragma once
#include "sched/facts.h"
#include "sched/settings.h"
#include "sched/status.h"

struct sched;

struct sched *sched_create(const struct sched_settings *settings, uint64_t random_seed,
                           sched_reassess *reassess, void *context);
void sched_destroy(struct sched *sched);

/* Add a seed. If it has a parent it is a find of the current visit. */
void sched_add(struct sched *sched, const struct seed_facts *facts);

/* The seed was trimmed: take its new size and run time. */
void sched_revise(struct sched *sched, uint32_t id, size_t size, uint64_t ns);

/* The current visit found a new unique crash. */
void sched_credit_crash(struct sched *sched);

struct visit {
    uint32_t seed;
    bool trim;           /* this is its first visit, and it should be trimmed */
    bool favoured;       /* it is in the smallest set of seeds that covers every edge */
    bool splice;         /* mutants may take bytes from other seeds */
    size_t size_limit;   /* of a mutant, or 0; the visitor may set it */
    size_t block_limit;  /* the largest block that a mutation should insert, copy or delete */
    uint64_t typical_ns; /* the run time of a typical favoured seed */
    uint64_t find_ns;    /* how long mutants have lately taken to give one find */
};

/* End the current visit and choose the next. There must be a seed. */
struct visit sched_next(struct sched *sched, uint64_t now);

/* How many mutants to run next, at most `limit`; 0 ends the visit. The visit's clock starts at
 * the first call. Mutants that are granted but never observed are not counted. */
uint32_t sched_grant(struct sched *sched, uint64_t now, uint32_t limit);

/* Count the run. Returns the stored seed that it seems fit to replace, nearly always SEED_NONE. */
uint32_t sched_observe(struct sched *sched, const struct mutant *mutant);

/* Count runs other than mutants (trimming, calibration, solving) against the current visit. */
void sched_charge(struct sched *sched, uint64_t executions);

/* Whether the mutant, with its calibrated checksum and time, should replace the seed `old`. */
bool sched_prefers(const struct sched *sched, uint32_t old, const struct mutant *mutant);

/* Put a new seed in the place of `old`, which is never scheduled again. */
void sched_replace(struct sched *sched, uint32_t old, const struct seed_facts *facts);

/* A seed to splice with, at random; never a replaced one. */
uint32_t sched_donor(struct sched *sched);

/* Always up to date, and valid as long as `sched`. */
const struct sched_status *sched_status(const struct sched *sched);

/* What has been learned about the queues and about each seed, by id. The caller frees it. */
uint8_t *sched_export(const struct sched *sched, size_t *size);

/* Take that learning back, after adding the seeds and before the first visit. Seeds that it does
 * not know stay as they are. Returns false, and changes nothing, if it is damaged or foreign. */
bool sched_restore(struct sched *sched, struct bytes learning);
