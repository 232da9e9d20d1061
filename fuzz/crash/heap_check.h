/* heap_check.h: a campaign's search for bad accesses that do not crash. Every queue entry and a
 * share of all executions are screened (screening.h), and the triage confirms what is suspect. It
 * keeps within a share of the time. A target that cannot be checked makes every call a no-op. */
#pragma once
#include "fuzz/crash/triage.h"

struct heap_check;

/* `options` are those of the campaign's executor, and are copied. All else is borrowed. */
struct heap_check *heap_check_create(const struct executor_options *options, check_set checks,
                                     struct triage *triage, const struct notes *notes);
void heap_check_destroy(struct heap_check *check);

/* Add a copy of a new queue entry to the backlog, where the `urgent` ones go first. It runs under
 * `chance`, which comes back, as `source` does, with a finding. */
void heap_check_add(struct heap_check *check, struct bytes input, uint32_t source, uint64_t chance,
                    bool urgent);

/* Offer any input that exited normally, with its run's checksum. Cheap enough for every execution:
 * no allocation or system call. */
void heap_check_sample(struct heap_check *check, struct bytes input, uint64_t checksum,
                       uint32_t source, uint64_t chance);

/* A confirmed error, already recorded by the triage, that belongs in crashes/. */
struct heap_finding {
    struct bytes input; /* valid until the next call */
    uint32_t source;
    uint64_t chance;
    struct verdict verdict;
};

struct heap_check_turn {
    uint64_t timeout_ns; /* the campaign's */
    uint64_t executions; /* of this session so far */
    uint64_t end_ns;     /* 0, or as the campaign stops: work until then, whatever the share */
};

/* Work on the backlog as far as the time share allows; returns at once when it allows nothing, so
 * call it often. Returns 1 with a finding, else 0 or an error. */
int heap_check_work(struct heap_check *check, struct heap_check_turn turn,
                    struct heap_finding *finding, struct error *error);

struct heap_check_totals {
    uint64_t runs;
    uint64_t waiting; /* queue entries in the backlog */
    uint64_t suspected,
        cleared; /* inputs handed to the triage, and those that it did not confirm */
};
struct heap_check_totals heap_check_totals(const struct heap_check *check);
