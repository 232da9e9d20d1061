/* heap_check.h: looks for heap errors that do not crash, by running chosen inputs again under the
 * checking allocator. It has its own executor, opened on first need, and keeps within a tenth of
 * the time. A target that the allocator cannot serve makes every call a no-op. */
#pragma once
#include "fuzz/crash/triage.h"

struct heap_check;

/* `options` are those of the campaign's executor, and are copied. All else is borrowed. */
struct heap_check *heap_check_create(const struct executor_options *options, struct triage *triage,
                                     const struct notes *notes);
void heap_check_destroy(struct heap_check *check);

/* Add a copy of a new queue entry to the backlog, where the `urgent` ones go first. It runs under
 * `chance`, which comes back, as `source` does, with a finding. */
void heap_check_add(struct heap_check *check, struct bytes input, uint32_t source, uint64_t chance,
                    bool urgent);

/* Offer any input that exited normally, with its run's checksum. Those with a path not yet checked
 * are kept while there is room. Cheap enough for every execution: no allocation or system call. */
void heap_check_sample(struct heap_check *check, struct bytes input, uint64_t checksum,
                       uint32_t source, uint64_t chance);

/* A confirmed heap error, already recorded by the triage, that belongs in crashes/. */
struct heap_finding {
    struct bytes input; /* valid until the next call */
    uint32_t source;
    uint64_t chance;
    struct verdict verdict;
};

/* Work on the backlog as far as the time share allows; returns at once when it allows nothing, so
 * call it often. `timeout_ns` is the campaign's. Returns 1 with a finding, else 0 or an error. */
int heap_check_work(struct heap_check *check, uint64_t timeout_ns, struct heap_finding *finding,
                    struct error *error);

struct heap_check_totals {
    uint64_t runs;
    uint64_t waiting; /* queue entries in the backlog */
};
struct heap_check_totals heap_check_totals(const struct heap_check *check);
