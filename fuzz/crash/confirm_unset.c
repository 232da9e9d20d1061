#include "fuzz/crash/confirm_unset.h"

#include <string.h>

#include "fuzz/crash/origin_group.h"
#include "fuzz/crash/unset_trial.h"
#include "util/alloc.h"

/* Beyond this, the plain runs would take too long to reach the block or frame. */
#define REPEAT_LIMIT 200000
/* Each filling is tried so often, in turns, so that a program that varies by itself fails. */
#define ROUNDS 3

static char *describe_end(const struct run_result *result)
{
    if (result->outcome == OUTCOME_CRASH && result->status)
        return alloc_format("dies of SIG%s", sigabbrev_np(result->status) ?: "RT");
    return result->outcome == OUTCOME_CRASH ? alloc_format("crashes")
                                            : alloc_format("exits with status %d", result->status);
}

static char *describe(const struct unset_suspect *suspect, const struct run_result *zeroed,
                      const struct run_result *filled)
{
    AUTO_FREE char *one = describe_end(zeroed);
    AUTO_FREE char *other = describe_end(filled);
    const char *memory = suspect->event.site < FILL_MALLOC ? "stack frame" : "heap block";
    if (strcmp(one, other) == 0)
        return alloc_format("the output depends on memory of a %s that was never set", memory);
    return alloc_format("memory of a %s was never set; with 0x00 there the target %s, and with "
                        "0x%02x it %s",
                        memory, one, suspect->pattern, other);
}

/* The frame belongs to the function that the recorded call leads to, which has `callers`. If that
 * has returned, one of those has used what it left. */
static void start_at_callee(struct crash *crash, size_t callers)
{
    const frame_list *use = &crash->stack.frames;
    frame_list *origin = &crash->allocation;
    if (!callers || use->count <= callers ||
        use->items[use->count - callers].function !=
            origin->items[origin->count - callers].function)
        return;
    size_t callee = use->count - callers - 1;
    struct frame entry = use->items[callee];
    entry.pc -= entry.address + !entry.interrupted - entry.function;
    entry.address = entry.function;
    entry.interrupted = true;
    origin->count = 0;
    array_push(origin, entry);
    for (size_t i = callee + 1; i < use->count; i++)
        array_push(origin, use->items[i]);
}

/* Sets `*crash` if the plain binary bears the suspicion out. */
static int prove(struct crash **crash, const struct crash_setup *setup,
                 const struct fill_runs *runs, const struct unset_suspect *suspect,
                 struct bytes input, struct error *error)
{
    const uint8_t bytes[] = {0, suspect->pattern};
    struct unset_trial first[2], trial;
    AUTO_CRASH struct crash *record = NULL;
    for (int i = 0; i < 2 * ROUNDS; i++) {
        int code =
            unset_trial_run(&trial, setup, runs, suspect, bytes[i % 2], i == 1, input, error);
        record = record ?: trial.crash;
        if (i < 2)
            first[i] = trial;
        if (code || !trial.is_touched || !fill_results_agree(&trial.result, &first[i % 2].result))
            return code;
        /* A first touch that sets the byte leaves the same in both. */
        if (i == 1 && (first[0].left == first[1].left ||
                       !fill_results_differ(&first[0].result, &first[1].result)))
            return 0;
    }
    if (suspect->event.site == FILL_CALL || suspect->event.site == FILL_TAIL_CALL)
        start_at_callee(record, record->allocation.count - (suspect->event.site == FILL_TAIL_CALL));
    record->result.ns = trial.result.ns;
    record->explanation = describe(suspect, &first[0].result, &first[1].result);
    crash_replace(crash, &record);
    return 0;
}

/* Each context that has been looked into is muted, so that the next search finds another. */
static int find_all(struct crash **found, const struct crash_setup *setup, struct fill_runs *runs,
                    uint64_t chance, struct bytes input, struct error *error)
{
    memset(runs->orders.muted, 0, sizeof runs->orders.muted);
    struct run_result zeroed;
    int code = fill_runs_run(runs, input, &(struct fill_plan){0}, &zeroed, error);
    for (int count = 0; code >= 0 && count < ORIGINS_PER_INPUT; count++) {
        struct unset_suspect suspect;
        code = unset_search(runs, input, &zeroed, &suspect, error);
        if (code <= 0)
            return code;
        AUTO_CRASH struct crash *crash = NULL;
        if (suspect.repeats < REPEAT_LIMIT &&
            (code = prove(&crash, setup, runs, &suspect, input, error)))
            return code;
        uint8_t *doubts = &runs->doubts[suspect.event.context];
        *doubts = crash ? FILL_SETTLED : MIN(*doubts + 1, FILL_SETTLED);
        runs->orders.muted[suspect.event.context] = true;
        if (crash &&
            origin_group(crash, CHECK_UNINITIALIZED, suspect.event.site < FILL_MALLOC, *found)) {
            crash->chance = chance;
            crash_append(found, crash);
            crash = NULL;
        }
    }
    return MIN(code, 0);
}

int confirm_unset(struct crash **found, const struct crash_setup *setup, uint64_t chance,
                  struct bytes input, struct error *error)
{
    AUTO_FREE struct fill_runs *own = NULL;
    struct fill_runs *runs = setup->fills;
    if (!runs || runs->setup->target != setup->target) {
        runs = own = alloc_zeroed(1, sizeof *own);
        own->setup = setup;
    }
    int code = fill_runs_see_unset(runs)
                   ? fill_runs_begin(runs, input, chance, setup->timeout_ns, error)
                   : 0;
    if (code > 0)
        code = fill_runs_see_unset(runs) ? find_all(found, setup, runs, chance, input, error) : 0;
    if (own)
        fill_runs_close(own);
    return code;
}
