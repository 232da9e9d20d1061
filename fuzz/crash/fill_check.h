/* fill_check.h: a campaign's search for uninitialized memory and leaks. It runs queue entries again
 * with new memory filled (fill_runs.h), within its share of the time, and has the triage confirm
 * those whose runs differ, or that leave blocks unfreed. */
#pragma once
#include "fuzz/crash/triage.h"
#include "fuzz/crash/waiting_line.h"

struct fill_check;

/* NULL unless `checks` has one of those two. `triage` and `notes` are borrowed. */
struct fill_check *fill_check_create(check_set checks, struct triage *triage,
                                     const struct notes *notes);
void fill_check_destroy(struct fill_check *check);

/* Add a copy of a queue entry to the backlog, where the `urgent` ones go first. */
void fill_check_add(struct fill_check *check, struct waiting_input entry, bool urgent);

/* Offer any input that exited normally, for the time that entries leave. Cheap enough for every
 * execution. */
void fill_check_sample(struct fill_check *check, struct waiting_input sample);

/* Work on the backlog until `end_ns`, or if that is 0, as far as the time share allows. Returns 1
 * with a finding, which the triage has recorded. `*entry` is valid until the next call.
 * `timeout_ns` is the campaign's.
 */
int fill_check_work(struct fill_check *check, uint64_t timeout_ns, uint64_t end_ns,
                    struct waiting_input *entry, struct verdict *verdict, struct error *error);

/* How many entries have not been run yet. */
size_t fill_check_waiting(const struct fill_check *check);
