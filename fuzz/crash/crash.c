#include "fuzz/crash/crash.h"

#include <errno.h>
#include <string.h>

#include "fuzz/crash/checkable.h"
#include "fuzz/crash/inspection.h"
#include "fuzz/crash/replay.h"
#include "fuzz/crash/spin.h"
#include "util/alloc.h"
#include "util/clock.h"

/* How much longer a run may take under the checking allocator than it did without. */
#define CHECKED_SLOWDOWN 200
#define SYMBOLIZING_NS   (30 * NS_PER_SECOND)
/* For a run on its way to a limit, whose system calls are traced. */
#define GROWING_NS (10 * NS_PER_SECOND)

struct how {
    enum allocator allocator;
    uint64_t chance;
    uint64_t watch;          /* 0, or a byte at which to stop when it is written */
    uint64_t read_signature; /* or, if this is not 0, when it is read by that bug */
    bool follows_growth;
    uint64_t packed_entry; /* see struct rust_panics */
    bool symbolizes;
};

static bool is_heap_error(const struct crash *crash)
{
    return crash->result.outcome == OUTCOME_CRASH && crash->allocator;
}

/* The allocator touches the watched byte too, string functions read past it, and in a wrapper it
 * may belong to some block. `signature` is that of the read that is looked for, or 0. */
static bool is_innocent(const struct crash *crash, uint64_t signature)
{
    if (crash->result.outcome != OUTCOME_CRASH || !moment_is_watched_access(&crash->moment))
        return false;
    bool innocent = !crash->allocator || (signature && crash->signature != signature);
    for (size_t i = 0; i < MIN(crash->stack.frames.count, 2); i++)
        innocent |= crash->stack.frames.items[i].in_allocator;
    return innocent;
}

/* A limit is explained so only if following its growth has shown nothing. */
static bool needs_probe(const struct crash *crash, const struct crash_setup *setup, struct how how)
{
    if (!setup->explains_runaways || how.allocator || crash_has_cause(crash))
        return false;
    return crash->result.outcome == (how.follows_growth ? OUTCOME_LIMIT : OUTCOME_TIMEOUT);
}

static int run(struct crash **crash, const struct crash_setup *setup, struct how how,
               struct bytes input, struct error *error)
{
    struct target target = *setup->target;
    target.allocator = how.allocator;
    target.symbolizes = how.symbolizes;
    target.show_output &= !how.allocator && !how.symbolizes;
    struct inspection inspection;
    inspection_start(&inspection, setup->program, !how.allocator);
    inspection.panics.packed_entry = how.packed_entry;
    struct plain_options options = {.target = &target,
                                    .timeout_ns = setup->timeout_ns,
                                    .stop = setup->stop,
                                    .chance = how.chance,
                                    .point = how.chance == CHANCE_REAL ? NULL : setup->point,
                                    .watch = how.watch,
                                    .watch_reads = how.read_signature != 0,
                                    .observer = &inspection.observer};
    AUTO_FREE struct plain *plain = alloc_resize(NULL, 1, sizeof *plain);
    if (how.follows_growth) {
        inspection_follow_growth(&inspection, plain);
        options.timeout_ns = MAX(2 * options.timeout_ns, GROWING_NS);
    }
    *crash = NULL;
    uint64_t left_ns = setup->until_ns - MIN(setup->until_ns - 1, clock_ns());
    bool is_cut_short = setup->until_ns && left_ns < options.timeout_ns;
    if (is_cut_short)
        options.timeout_ns = left_ns;
    int code = plain_start(plain, &options, input, error);
    while (!code) {
        code = plain_wait(plain, error);
        if (code)
            break;
        crash_free(*crash);
        *crash = alloc_zeroed(1, sizeof **crash);
        inspection_record(&inspection, plain, *crash);
        (*crash)->chance = how.chance;
        if (!is_innocent(*crash, how.read_signature))
            break;
    }
    if (!code && is_cut_short && (*crash)->result.outcome == OUTCOME_TIMEOUT)
        code = error_set(error, -EINTR, "out of time");
    if (!code && needs_probe(*crash, setup, how))
        (*crash)->grows = spin_explain(*crash, plain, setup->program);
    plain_stop(plain);
    inspection_stop(&inspection);
    if (code || how.packed_entry || !inspection.packed_entry)
        return code;
    crash_free(*crash);
    how.packed_entry = inspection.packed_entry;
    return run(crash, setup, how, input, error);
}

static int attempt_plain(struct crash **crash, const struct crash_setup *setup, uint64_t chance,
                         struct bytes input, struct error *error)
{
    struct how how = {ALLOCATOR_OWN, chance, .follows_growth = setup->expected == OUTCOME_LIMIT};
    int code = run(crash, setup, how, input, error);
    if (code || !setup->explains_runaways || how.follows_growth)
        return code;
    /* A leak is one cause, whether the timeout or the limit happens to come first. */
    bool unexplained = (*crash)->result.outcome == OUTCOME_LIMIT && !crash_has_cause(*crash);
    if (!unexplained && !(*crash)->grows)
        return 0;
    AUTO_CRASH struct crash *followed = NULL;
    how.follows_growth = true;
    code = run(&followed, setup, how, input, error);
    if (!code && followed->result.outcome == OUTCOME_LIMIT)
        crash_replace(crash, &followed);
    return code;
}

/* A second run that does not end would only cost time. */
static int run_runaway(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                       struct error *error)
{
    int code = attempt_plain(crash, setup, CHANCE_REAL, input, error);
    if (code || (*crash)->result.outcome != OUTCOME_EXIT || setup->chance == CHANCE_REAL)
        return code;
    AUTO_CRASH struct crash *replayed = NULL;
    code = attempt_plain(&replayed, setup, setup->chance, input, error);
    if (!code && replayed->result.outcome == setup->expected)
        crash_replace(crash, &replayed);
    return code;
}

int crash_run_plain(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                    struct error *error)
{
    if (setup->expected == OUTCOME_TIMEOUT || setup->expected == OUTCOME_LIMIT)
        return run_runaway(crash, setup, input, error);
    return replay_run(attempt_plain, crash, setup, input, error);
}

/* A canary is found dead long after the fact. Watching it shows what overwrites it. */
static int find_write(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                      struct error *error)
{
    AUTO_CRASH struct crash *caught = NULL;
    int code =
        run(&caught, setup, (struct how){ALLOCATOR_CHECKING, (*crash)->chance, (*crash)->address},
            input, error);
    if (!code && is_heap_error(caught)) {
        caught->result = (*crash)->result;
        crash_replace(crash, &caught);
    }
    return code;
}

/* Code that knows its block to be aligned may load the whole word in which the block ends. */
static bool loads_last_word(const struct crash *crash)
{
    uint64_t offset = crash->access_start - crash->block.start;
    return crash->access_size >= sizeof(uint64_t) && offset < crash->block.size &&
           offset % crash->access_size == 0;
}

/* A fault under the tight allocator may come from its alignment. It counts only if the same code
 * is seen to read the same byte when the block is aligned. */
static int find_short_read(struct crash **crash, const struct crash_setup *setup,
                           struct bytes input, struct error *error)
{
    AUTO_CRASH struct crash *tight = NULL;
    AUTO_CRASH struct crash *caught = NULL;
    int code = run(&tight, setup, (struct how){ALLOCATOR_TIGHT, (*crash)->chance}, input, error);
    if (code || !is_heap_error(tight) || strcmp(tight->kind, "heap-buffer-overflow-read") != 0 ||
        loads_last_word(tight))
        return code;
    uint64_t byte = tight->address - tight->block.start % ARENA_ALIGNMENT;
    code =
        run(&caught, setup, (struct how){ALLOCATOR_CHECKING, tight->chance, byte, tight->signature},
            input, error);
    if (!code && is_heap_error(caught))
        crash_replace(crash, &tight);
    return code;
}

static int attempt_checked(struct crash **crash, const struct crash_setup *setup, uint64_t chance,
                           struct bytes input, struct error *error)
{
    int code = run(crash, setup, (struct how){ALLOCATOR_CHECKING, chance}, input, error);
    if (code || (*crash)->result.outcome == OUTCOME_TIMEOUT ||
        (*crash)->result.outcome == OUTCOME_LIMIT)
        return code;
    if (!is_heap_error(*crash))
        code = find_short_read(crash, setup, input, error);
    else if ((*crash)->grouping == GROUP_BY_ALLOCATION)
        code = find_write(crash, setup, input, error);
    if (!is_heap_error(*crash) || !crash_can_check_heap(setup->program))
        (*crash)->result.outcome = OUTCOME_EXIT;
    return code;
}

int crash_run_checked(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                      struct error *error)
{
    int code = replay_run(attempt_checked, crash, setup, input, error);
    if (code || !is_heap_error(*crash) || (*crash)->grouping != GROUP_BY_ALLOCATION ||
        (*crash)->chance == setup->chance)
        return code;
    /* A coin may have fallen otherwise in the run that watched for the write. */
    AUTO_CRASH struct crash *steady = NULL;
    code = attempt_checked(&steady, setup, setup->chance, input, error);
    if (!code && is_heap_error(steady) && steady->grouping != GROUP_BY_ALLOCATION)
        crash_replace(crash, &steady);
    return code;
}

void crash_note_plain(struct crash *crash, const struct crash *plain)
{
    crash->plain = plain->result;
    crash->plain_wait_status = plain->plain_wait_status;
}

/* A sanitizer takes long for its full report, so that is a run of its own. */
static int add_full_report(struct crash *crash, const struct crash_setup *setup, struct bytes input,
                           struct error *error)
{
    struct crash_setup slower = *setup;
    slower.timeout_ns += SYMBOLIZING_NS;
    AUTO_CRASH struct crash *full = NULL;
    int code = run(&full, &slower, (struct how){.chance = crash->chance, .symbolizes = true}, input,
                   error);
    if (!code && full->result.outcome == OUTCOME_CRASH && strcmp(full->kind, crash->kind) == 0) {
        free(crash->errors);
        crash->errors = alloc_format("%s", full->errors);
    }
    return code == -EINTR ? 0 : code;
}

int crash_find_cause(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                     struct error *error)
{
    struct run_result plain = (*crash)->result;
    bool has_report = plain.outcome == OUTCOME_CRASH && strstr((*crash)->errors, "    #0 0x");
    int code = has_report ? add_full_report(*crash, setup, input, error) : 0;
    if (code)
        return code;
    if (!setup->check_heap || (plain.outcome != OUTCOME_EXIT && plain.outcome != OUTCOME_CRASH) ||
        !crash_can_check_heap(setup->program))
        return 0;
    struct crash_setup slower = *setup;
    slower.timeout_ns = MIN(setup->timeout_ns * 4, plain.ns * CHECKED_SLOWDOWN) + NS_PER_SECOND;
    AUTO_CRASH struct crash *cause = NULL;
    code = crash_run_checked(&cause, &slower, input, error);
    if (!code && is_heap_error(cause)) {
        crash_note_plain(cause, *crash);
        crash_replace(crash, &cause);
    }
    return code;
}

int crash_examine(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                  struct error *error)
{
    int code = crash_run_plain(crash, setup, input, error);
    return code ? code : crash_find_cause(crash, setup, input, error);
}
