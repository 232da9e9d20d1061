#include "fuzz/sources/seeding.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "fuzz/monitor/limits.h"
#include "fuzz/run/run_files.h"
#include "fuzz/sources/server_seeds.h"
#include "util/table.h"

#define NOTES_PER_OUTCOME 5
#define RETRY_MARGIN_NS   (200 * NS_PER_MS)
#define RETRIES           3
/* If this many built-in seeds time out and none has run, the rest will not run either. */
#define BUILTIN_TIMEOUTS 2
/* A target whose seeds all time out gets this long for one more try. */
#define SLOW_TARGET_NS (5 * NS_PER_SECOND)

struct seeding {
    const struct seeding_options *options;
    const char *label;
    uint64_t done, total;
    bool keep_all;         /* a new campaign keeps each of the user's seeds */
    struct table contents; /* hashes of the seeds so far */
    uint64_t outcomes[OUTCOME_COUNT];
    struct run_result last; /* of a seed that was no use */
};

static uint32_t seed_count(const struct seeding_options *options)
{
    return sched_status(options->queue->sched)->seeds;
}

/* After each input: judging it has changed the timeout. */
static int advance(struct seeding *seeding, int code)
{
    const struct seeding_options *options = seeding->options;
    const struct campaign_observer *observer = options->observer;
    executor_set_timeout(options->executor, options->timeouts->limit_ns);
    observer->progress(observer->context, seeding->label, ++seeding->done, seeding->total);
    if (code < 0)
        return code;
    return *options->opened_with->stop ? -EINTR : 0;
}

static int run_listed(struct seeding *seeding, const char *label, const input_list *files,
                      run_files_handler *handler, struct error *error)
{
    const struct seeding_options *options = seeding->options;
    seeding->label = label;
    seeding->done = 0;
    seeding->total = files->count;
    executor_set_timeout(options->executor, options->timeouts->limit_ns);
    return run_files(options->executor, files->items, files->count, handler, seeding,
                     options->notes, error);
}

static const char *misfortune(enum outcome outcome)
{
    static const char *const words[OUTCOME_COUNT] = {
        [OUTCOME_EXIT] = "does not crash",
        [OUTCOME_CRASH] = "crashes",
        [OUTCOME_TIMEOUT] = "times out",
        [OUTCOME_LIMIT] = "uses too much memory, disk or processes",
    };
    return words[outcome];
}

static void count_outcome(struct seeding *seeding, const char *name,
                          const struct run_result *result)
{
    const struct notes *notes = seeding->options->notes;
    uint64_t count = ++seeding->outcomes[result->outcome];
    if (result->outcome == seeding->options->wanted)
        return;
    seeding->last = *result;
    if (name && count <= NOTES_PER_OUTCOME)
        notes_say(notes, "not fuzzing %s: the target %s on it", name, misfortune(result->outcome));
    else if (name && count == NOTES_PER_OUTCOME + 1)
        notes_say(notes, "not fuzzing further seeds on which the target %s",
                  misfortune(result->outcome));
}

/* What looked like a crash has entered the queue if it was a false alarm. */
static void count_file(struct seeding *seeding, const struct listed_input *file,
                       const struct run_result *result, uint32_t seeds_before)
{
    struct run_result taken = {seeding->options->wanted};
    bool entered = seed_count(seeding->options) > seeds_before;
    count_outcome(seeding, file->path, entered ? &taken : result);
}

/* Cold caches or a busy machine can make any one run pass a short -t. And a seed that does pass it
 * may be on its way to a crash. */
static int retry_timeout(const struct seeding_options *options, struct bytes input,
                         struct run_result *result, struct hits *hits, struct error *error)
{
    const struct timeouts *timeouts = options->timeouts;
    if (result->outcome != OUTCOME_TIMEOUT || timeouts->limit_ns == timeouts->hang_ns)
        return 0;
    executor_set_timeout(options->executor,
                         MAX(timeouts->limit_ns + RETRY_MARGIN_NS, timeouts->hang_ns));
    for (int tries = 0; tries < RETRIES; tries++) {
        int code = executor_run(options->executor, input, 0, result, hits, error);
        if (code || result->outcome != OUTCOME_EXIT ||
            timeouts_duration(result) <= timeouts->limit_ns)
            return code;
        if (timeouts_duration(result) > timeouts->limit_ns + RETRY_MARGIN_NS)
            break;
    }
    result->outcome = OUTCOME_TIMEOUT;
    return 0;
}

static int resume_one(void *context, const struct listed_input *file, struct bytes input,
                      const struct run_result *first, struct error *error)
{
    struct seeding *seeding = context;
    struct run_result result = *first;
    int code = retry_timeout(seeding->options, input, &result, NULL, error);
    if (code)
        return code;
    uint32_t before = seed_count(seeding->options);
    code = intake_resume(seeding->options->intake, file, input, &result, error);
    count_file(seeding, file, &result, before);
    return advance(seeding, code);
}

static int offer(const struct seeding_options *options, const char *name, struct bytes input,
                 const struct run_result *result, bool keep, struct error *error)
{
    if (result->outcome == OUTCOME_TIMEOUT)
        return 0;
    struct origin origin = origin_of_seed(name);
    origin.chance = executor_chance(options->executor);
    return keep ? intake_keep(options->intake, input, result, &origin, error)
                : intake_judge(options->intake, input, result, &origin, error);
}

/* An empty file is no seed, but it can be a finding. */
static bool is_worth_offering(struct seeding *seeding, struct bytes input,
                              const struct run_result *result)
{
    bool is_finding = result->outcome == OUTCOME_CRASH && seeding->options->wanted != OUTCOME_CRASH;
    if (!input.size && !is_finding)
        return false;
    uint64_t chance = executor_chance(seeding->options->executor);
    uint64_t *copies =
        table_slot(&seeding->contents, XXH3_64bits_withSeed(input.data, input.size, chance));
    return ++*copies == 1;
}

static int seed_one(void *context, const struct listed_input *file, struct bytes input,
                    const struct run_result *first, struct error *error)
{
    struct seeding *seeding = context;
    if (!is_worth_offering(seeding, input, first))
        return advance(seeding, 0);
    struct run_result result = *first;
    int code = retry_timeout(seeding->options, input, &result, NULL, error);
    if (code)
        return code;
    uint32_t before = seed_count(seeding->options);
    code = offer(seeding->options, basename(file->path), input, &result, seeding->keep_all, error);
    count_file(seeding, file, &result, before);
    return advance(seeding, code);
}

/* Most targets reject most formats in the same way, after reading more or less of the file. */
static bool has_new_edge(const struct seeding_options *options, struct hits hits)
{
    const uint8_t *seen = executor_seen(options->executor, options->wanted);
    for (size_t i = 0; i < hits.count; i++)
        if (!seen[hits.items[i].id])
            return true;
    return false;
}

/* A server has seeds of its own in place of the files. NULL past the last. */
static const struct builtin_seed *seed_at(const server_seeds *sessions, size_t index)
{
    if (!sessions)
        return builtin_seed(index);
    return index < sessions->count ? &sessions->items[index] : NULL;
}

static int run_builtin_seeds(struct seeding *seeding, const server_seeds *sessions,
                             struct error *error)
{
    const struct seeding_options *options = seeding->options;
    const struct builtin_seed *seed;
    seeding->label = "Trying the built-in seeds";
    seeding->done = seeding->total = 0;
    int code = 0;
    for (size_t i = 0; !code && (seed = seed_at(sessions, i)); i++) {
        if (!seed_count(options) && seeding->outcomes[OUTCOME_TIMEOUT] >= BUILTIN_TIMEOUTS)
            break;
        struct bytes input = {seed->content.data, MIN(seed->content.size, options->max_size)};
        struct run_result result;
        struct hits hits;
        executor_set_timeout(options->executor, options->timeouts->limit_ns);
        if ((code = executor_run(options->executor, input, 0, &result, &hits, error)) ||
            (code = retry_timeout(options, input, &result, &hits, error)))
            break;
        count_outcome(seeding, NULL, &result);
        if (!seed_count(options) || result.outcome != options->wanted ||
            has_new_edge(options, hits))
            code = offer(options, seed->name, input, &result, !seed_count(options), error);
        code = advance(seeding, code);
    }
    return code;
}

static bool has_content(const input_list *files)
{
    array_each (file, files)
        if (file->size)
            return true;
    return false;
}

static int run_all(struct seeding *seeding, const struct starting_inputs *inputs,
                   struct error *error)
{
    const struct seeding_options *options = seeding->options;
    int code = run_listed(seeding, "Running the queue", &inputs->queue, resume_one, error);
    seeding->keep_all = !options->queue->corpus->output->shelves[SHELF_QUEUE].count;
    if (code || (code = run_listed(seeding, "Running the seeds", &inputs->seeds, seed_one, error)))
        return code;
    table_free(&seeding->contents);
    bool has_none = !inputs->queue.count && !has_content(&inputs->seeds);
    if (has_none && options->seeds_given)
        notes_say(options->notes,
                  "-i names no input that is not empty, so fuzzing starts from built-in seeds");
    const struct target *target = options->opened_with->target;
    if (!target->port)
        return has_none ? run_builtin_seeds(seeding, NULL, error) : 0;
    server_seeds sessions = {0};
    server_seeds_add_readings(&sessions, target, &inputs->seeds, options->notes);
    if (has_none)
        server_seeds_add_openings(&sessions);
    code = run_builtin_seeds(seeding, &sessions, error);
    server_seeds_free(&sessions);
    return code;
}

/* Unless the user has set them, make the timeouts suit a target whose seeds take `ns`. */
static bool allow_for(const struct seeding_options *options, uint64_t ns)
{
    if (!timeouts_allow_for(options->timeouts, ns))
        return false;
    executor_set_sleep_limit(options->executor, options->timeouts->limit_ns);
    notes_say(options->notes,
              "a seed takes %lu ms, so a run counts as a hang only after %lu ms; -t changes that",
              ns / NS_PER_MS, options->timeouts->hang_ns / NS_PER_MS);
    return true;
}

/* No seed is of use, and some timed out. Returns 1 if the target is only slow, and the timeouts now
 * suit it. */
static int try_with_patience(const struct seeding_options *options, struct error *error)
{
    const struct timeouts *timeouts = options->timeouts;
    if (timeouts->limit_ns >= SLOW_TARGET_NS)
        return 0;
    struct run_result result;
    executor_set_timeout(options->executor, SLOW_TARGET_NS);
    int code =
        executor_run(options->executor, options->opened_with->sample, 0, &result, NULL, error);
    if (code || result.outcome == OUTCOME_TIMEOUT)
        return code;
    if (!timeouts->given || timeouts_duration(&result) <= timeouts->limit_ns)
        return allow_for(options, timeouts_duration(&result));
    return error_set(error, -ETIMEDOUT,
                     "the target needs %lu ms for a seed, but the timeout is %lu ms: raise it with "
                     "-t. A slow start-up counts too, if the target starts a thread or a process "
                     "before it reads its input",
                     timeouts_duration(&result) / NS_PER_MS, timeouts->limit_ns / NS_PER_MS);
}

static int explain_crashes(const struct seeding *seeding, const char *which, struct error *error)
{
    const struct output *output = seeding->options->queue->corpus->output;
    bool confirmed = output->shelves[SHELF_CRASHES].count;
    int signal = seeding->last.status;
    return error_set(
        error, CAMPAIGN_SEEDS_CRASH,
        "the target crashes on %s (%s); see %s/%s. Give -i at least one input that it handles "
        "normally%s; 'slime-pt run SEED -- TARGET' shows the crash, and -C explores it",
        which, signal ? strsignal(signal) : "an exit code that counts as a crash",
        output->directory, confirmed ? "bugs" : "unconfirmed",
        seeding->options->opened_with->target->address_limit ? ", or raise -m" : "");
}

static int explain_failure(const struct seeding *seeding, struct error *error)
{
    const struct seeding_options *options = seeding->options;
    uint64_t total = 0;
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        total += seeding->outcomes[outcome];
    const struct run_result *last = &seeding->last;
    if (!total)
        return error_set(error, -ENOENT,
                         "none of the seeds could be used, for the reasons above: give -i readable "
                         "files of at most %zu MiB, or leave it out",
                         INPUT_LIMIT / MIB);
    if (options->wanted == OUTCOME_CRASH)
        return error_set(error, -EINVAL,
                         "-C explores from crashes, but the target crashes on no seed: give -i "
                         "inputs that crash it, or leave out -C");
    if (seeding->outcomes[OUTCOME_EXIT])
        return error_set(error, -EINVAL,
                         "no seed ends normally twice in a row: try one with 'slime-pt run SEED -- "
                         "TARGET', and try --reset fork");
    const char *which = seeding->outcomes[last->outcome] == total
                            ? "every seed"
                            : "some seeds and fails on all the others";
    bool some_crash = seeding->outcomes[OUTCOME_CRASH];
    if (last->outcome == OUTCOME_TIMEOUT)
        return error_set(error, some_crash ? CAMPAIGN_SEEDS_CRASH : -ETIMEDOUT,
                         "the target hangs on %s (timeout: %lu ms). If it is just slow, raise the "
                         "timeout with -t; if it waits for a terminal or the network, give it "
                         "options that make it read the input and exit",
                         which, options->timeouts->limit_ns / NS_PER_MS);
    if (last->outcome == OUTCOME_LIMIT)
        return error_set(error, some_crash ? CAMPAIGN_SEEDS_CRASH : -ENOMEM,
                         "the target %s on %s: give -i seeds that need less",
                         misfortune(last->outcome), which);
    return explain_crashes(seeding, which, error);
}

int seeding_run(const struct seeding_options *options, const struct starting_inputs *inputs,
                struct error *error)
{
    struct seeding seeding = {options};
    if (inputs->queue.count) {
        notes_say(options->notes, "resuming %s with %zu input%s",
                  options->queue->corpus->output->directory, inputs->queue.count,
                  inputs->queue.count == 1 ? "" : "s");
    }
    int code = run_all(&seeding, inputs, error);
    if (!code && !seed_count(options) && seeding.outcomes[OUTCOME_TIMEOUT] &&
        (code = try_with_patience(options, error)) > 0) {
        seeding = (struct seeding){options};
        code = run_all(&seeding, inputs, error);
    }
    table_free(&seeding.contents);
    if (code || !seed_count(options))
        return code ? code : explain_failure(&seeding, error);

    /* Only the seeds count: the slowest find would raise the timeout at every resume. */
    uint64_t slowest = 0;
    array_each (entry, &options->queue->corpus->entries)
        if (entry->is_seed)
            slowest = MAX(slowest, entry->ns + entry->slept_ns);
    allow_for(options, slowest);
    return 0;
}
