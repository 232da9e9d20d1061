/* seeding.c: gives a campaign its first inputs: an earlier queue, the user's seeds, or our own. */
#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "forkserver/command.h"
#include "fuzz/builtin_seeds.h"
#include "fuzz/campaign_parts.h"
#include "fuzz/run/run_files.h"
#include "fuzz/store/instances.h"
#include "util/alloc.h"
#include "util/clock.h"

#define NOTES_PER_OUTCOME 5
#define RETRY_MARGIN_NS   (200 * NS_PER_MS)
#define RETRIES           3
/* If this many built-in seeds time out and none has run, the rest will not run either. */
#define BUILTIN_TIMEOUTS 2
/* Without -t, a target whose seeds all time out gets this long for one more try. */
#define SLOW_TARGET_NS (5 * NS_PER_SECOND)
#define SLOW_FACTOR    4

struct seeding {
    struct campaign *campaign;
    const char *label;
    uint64_t done, total;
    bool keep_all;         /* a new campaign keeps each of the user's seeds */
    struct table contents; /* hashes of the seeds so far */
    uint64_t outcomes[OUTCOME_COUNT];
    struct run_result last; /* of a seed that was no use */
};

/* The default directory makes it easy to mix two programs' finds by accident. */
static int check_program(const struct campaign *campaign, struct error *error)
{
    const struct campaign_options *options = campaign->options;
    AUTO_FREE struct instance_target *before = instance_read_target(campaign->output.directory);
    if (!before || strcmp(basename(before->argv[0]), basename(campaign->target.argv[0])) == 0)
        return 0;
    if (!options->any_program)
        return error_set(error, -EEXIST,
                         "%s holds a campaign on %s: choose another directory with -o, or add -i - "
                         "to fuzz this program from that queue",
                         options->root, before->argv[0]);
    notes_say(&options->notes, "the finds so far in %s are those of %s", campaign->output.directory,
              before->argv[0]);
    return 0;
}

int seeding_list(struct campaign *campaign, struct starting_inputs *inputs, struct error *error)
{
    const struct campaign_options *options = campaign->options;
    int code = corpus_list(&campaign->corpus, &inputs->queue, &options->notes, error);
    if (code || (code = check_program(campaign, error)))
        return code;
    if (options->must_resume && !inputs->queue.count)
        return error_set(
            error, -ENOENT,
            "-i - resumes a campaign, but %s has no queue: check -o, or leave out -i -",
            campaign->output.directory);
    if (!options->seeds)
        return 0;
    code = listing_inputs(&inputs->seeds, options->seeds, options->root, &options->notes, error);
    if (code && inputs->queue.count)
        notes_say(&options->notes, "%s; resuming without it", error->message);
    else if (code)
        return error_set(error, code,
                         "%s. Give -i a directory of sample inputs, or leave it out to start from "
                         "built-in seeds",
                         error->message);
    return 0;
}

static uint32_t seed_count(const struct campaign *campaign)
{
    return sched_status(campaign->sched)->seeds;
}

/* After each input: judging it has changed the timeout. */
static int advance(struct seeding *seeding, int code)
{
    struct campaign *campaign = seeding->campaign;
    const struct campaign_observer *observer = &campaign->options->observer;
    executor_set_timeout(campaign->executor, campaign->timeouts.limit_ns);
    observer->progress(observer->context, seeding->label, ++seeding->done, seeding->total);
    return code < 0 ? code : *campaign->options->stop ? -EINTR : 0;
}

static int feed(struct seeding *seeding, const char *label, const input_list *files,
                run_files_handler *handler, struct error *error)
{
    struct campaign *campaign = seeding->campaign;
    seeding->label = label;
    seeding->done = 0;
    seeding->total = files->count;
    executor_set_timeout(campaign->executor, campaign->timeouts.limit_ns);
    return run_files(campaign->executor, files->items, files->count, handler, seeding,
                     &campaign->options->notes, error);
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
    const struct notes *notes = &seeding->campaign->options->notes;
    uint64_t count = ++seeding->outcomes[result->outcome];
    if (result->outcome == seeding->campaign->wanted)
        return;
    seeding->last = *result;
    if (name && count <= NOTES_PER_OUTCOME)
        notes_say(notes, "not fuzzing %s: the target %s on it", name, misfortune(result->outcome));
    else if (name && count == NOTES_PER_OUTCOME + 1)
        notes_say(notes, "not fuzzing further seeds on which the target %s",
                  misfortune(result->outcome));
}

/* Cold caches or a busy machine can make any one run pass a short -t. */
static int retry_timeout(struct campaign *campaign, struct bytes input, struct run_result *result,
                         struct hits *hits, struct error *error)
{
    const struct timeouts *timeouts = &campaign->timeouts;
    if (result->outcome != OUTCOME_TIMEOUT || timeouts->limit_ns == timeouts->hang_ns)
        return 0;
    executor_set_timeout(campaign->executor, timeouts->limit_ns + RETRY_MARGIN_NS);
    for (int tries = 0; tries < RETRIES; tries++) {
        int code = executor_run(campaign->executor, input, 0, result, hits, error);
        if (code || result->outcome != OUTCOME_EXIT || result->ns <= timeouts->limit_ns)
            return code;
    }
    result->outcome = OUTCOME_TIMEOUT;
    return 0;
}

static int resume_one(void *context, const struct listed_input *file, struct bytes input,
                      const struct run_result *first, struct error *error)
{
    struct seeding *seeding = context;
    struct run_result result = *first;
    int code = retry_timeout(seeding->campaign, input, &result, NULL, error);
    if (code)
        return code;
    count_outcome(seeding, file->path, &result);
    return advance(seeding, intake_resume(seeding->campaign, file, input, &result, error));
}

static int offer(struct campaign *campaign, const char *name, struct bytes input,
                 const struct run_result *result, bool keep, struct error *error)
{
    if (result->outcome == OUTCOME_TIMEOUT)
        return 0;
    /* A seed that comes from an earlier queue keeps its first name. */
    const char *first_name = strstr(name, ",orig:");
    AUTO_FREE char *label =
        alloc_format("time:0,execs:0,orig:%s", first_name ? first_name + strlen(",orig:") : name);
    return intake_judge(campaign, input, result, &(struct origin){.label = label, .keep = keep},
                        error);
}

static int seed_one(void *context, const struct listed_input *file, struct bytes input,
                    const struct run_result *first, struct error *error)
{
    struct seeding *seeding = context;
    if (!input.size || (*table_slot(&seeding->contents, XXH3_64bits(input.data, input.size)))++)
        return advance(seeding, 0);
    struct run_result result = *first;
    int code = retry_timeout(seeding->campaign, input, &result, NULL, error);
    if (code)
        return code;
    count_outcome(seeding, file->path, &result);
    return advance(seeding, offer(seeding->campaign, basename(file->path), input, &result,
                                  seeding->keep_all, error));
}

/* Most targets reject most formats in the same way, after reading more or less of the file. */
static bool has_new_edge(const struct campaign *campaign, struct hits hits)
{
    const uint8_t *seen = executor_seen(campaign->executor, campaign->wanted);
    for (size_t i = 0; i < hits.count; i++)
        if (!seen[hits.items[i].id])
            return true;
    return false;
}

static int run_builtin_seeds(struct seeding *seeding, struct error *error)
{
    struct campaign *campaign = seeding->campaign;
    const struct builtin_seed *seed;
    seeding->label = "Trying the built-in seeds";
    seeding->done = seeding->total = 0;
    int code = 0;
    for (size_t i = 0; !code && (seed = builtin_seed(i)); i++) {
        if (!seed_count(campaign) && seeding->outcomes[OUTCOME_TIMEOUT] >= BUILTIN_TIMEOUTS)
            break;
        struct bytes input = {seed->content.data,
                              MIN(seed->content.size, campaign->options->max_size)};
        struct run_result result;
        struct hits hits;
        executor_set_timeout(campaign->executor, campaign->timeouts.limit_ns);
        if ((code = executor_run(campaign->executor, input, 0, &result, &hits, error)) ||
            (code = retry_timeout(campaign, input, &result, &hits, error)))
            break;
        count_outcome(seeding, NULL, &result);
        if (!seed_count(campaign) || result.outcome != campaign->wanted ||
            has_new_edge(campaign, hits))
            code = offer(campaign, seed->name, input, &result, !seed_count(campaign), error);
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
    struct campaign *campaign = seeding->campaign;
    int code = feed(seeding, "Running the queue", &inputs->queue, resume_one, error);
    seeding->keep_all = !campaign->output.shelves[SHELF_QUEUE].count;
    if (code || (code = feed(seeding, "Running the seeds", &inputs->seeds, seed_one, error)))
        return code;
    table_free(&seeding->contents);
    if (inputs->queue.count || has_content(&inputs->seeds))
        return 0;
    if (campaign->options->seeds)
        notes_say(&campaign->options->notes,
                  "%s holds no input that is not empty, so fuzzing "
                  "starts from built-in seeds",
                  campaign->options->seeds);
    return run_builtin_seeds(seeding, error);
}

/* Unless the user has set them, make the timeouts suit a target whose seeds take `ns`. */
static bool allow_for(struct campaign *campaign, uint64_t ns)
{
    struct timeouts *timeouts = &campaign->timeouts;
    if (campaign->options->timeout_ns || campaign->options->hang_ns ||
        ns * SLOW_FACTOR <= timeouts->hang_ns)
        return false;
    uint64_t hang = ROUND_UP(ns * SLOW_FACTOR, 100 * NS_PER_MS);
    *timeouts = (struct timeouts){hang, hang, hang};
    notes_say(&campaign->options->notes,
              "a seed takes %lu ms, so a run counts as a hang only after %lu ms; -t changes that",
              ns / NS_PER_MS, hang / NS_PER_MS);
    return true;
}

/* Returns 1 if the target is slow and does not hang. */
static int try_with_patience(struct campaign *campaign, struct error *error)
{
    if (campaign->options->timeout_ns || campaign->options->hang_ns)
        return 0;
    struct run_result result;
    executor_set_timeout(campaign->executor, SLOW_TARGET_NS);
    int code = executor_run(campaign->executor, campaign->executor_options.sample, 0, &result, NULL,
                            error);
    return code ? code : result.outcome != OUTCOME_TIMEOUT && allow_for(campaign, result.ns);
}

static int explain_failure(const struct seeding *seeding, struct error *error)
{
    const struct campaign *campaign = seeding->campaign;
    uint64_t total = 0;
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        total += seeding->outcomes[outcome];
    const struct run_result *last = &seeding->last;
    if (!total)
        return error_set(error, -ENOENT,
                         "none of the seeds could be used, for the reasons above: give -i readable "
                         "files of at most %zu MiB, or leave it out",
                         INPUT_LIMIT / MIB);
    if (campaign->wanted == OUTCOME_CRASH)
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
    if (last->outcome == OUTCOME_TIMEOUT)
        return error_set(error, -ETIMEDOUT,
                         "the target hangs on %s (timeout: %lu ms). If it is just slow, raise the "
                         "timeout with -t; if it waits for a terminal or the network, give it "
                         "options that make it read the input and exit",
                         which, campaign->timeouts.limit_ns / NS_PER_MS);
    if (last->outcome == OUTCOME_LIMIT)
        return error_set(error, -ENOMEM, "the target %s on %s: give -i seeds that need less",
                         misfortune(last->outcome), which);
    return error_set(
        error, -EINVAL,
        "the target crashes on %s (%s). Give -i at least one input that it handles "
        "normally%s; 'slime-pt run SEED -- TARGET' shows the crash, and -C explores it",
        which, last->status ? strsignal(last->status) : "an exit code that counts as a crash",
        campaign->target.address_limit ? ", or raise -m" : "");
}

static int check_coverage(const struct campaign *campaign, struct error *error)
{
    const struct notes *notes = &campaign->options->notes;
    const char *unmatched = program_unmatched_name(campaign->program);
    bool blind = !novelty_totals(campaign->novelty)->edges;
    if (unmatched && blind)
        return error_set(error, -ENOENT,
                         "the target has no module named %s, so nothing is traced: give --module "
                         "the name of the program or of a library that 'ldd' lists for it",
                         unmatched);
    if (unmatched)
        notes_say(notes, "the target has not loaded a module named %s so far", unmatched);
    if (blind)
        notes_say(notes, "the seeds take no edge in the traced modules; if the work is done in a "
                         "language runtime such as libc, name it with --module");

    const char *image = executor_status(campaign->executor).image;
    const char *name = campaign->target.argv[0];
    AUTO_FREE char *found = strchr(name, '/') ? NULL : command_search_path(name);
    AUTO_FREE char *named = realpath(found ? found : name, NULL);
    if (!named || strcmp(named, image) != 0)
        notes_say(notes, "covering %s, the program that reads the input", image);
    return 0;
}

int seeding_run(struct campaign *campaign, const struct starting_inputs *inputs,
                struct error *error)
{
    struct seeding seeding = {campaign};
    if (inputs->queue.count) {
        notes_say(&campaign->options->notes, "resuming %s with %zu input%s",
                  campaign->output.directory, inputs->queue.count,
                  inputs->queue.count == 1 ? "" : "s");
    }
    int code = run_all(&seeding, inputs, error);
    if (!code && !seed_count(campaign) && seeding.outcomes[OUTCOME_TIMEOUT] &&
        (code = try_with_patience(campaign, error)) > 0) {
        seeding = (struct seeding){campaign};
        code = run_all(&seeding, inputs, error);
    }
    table_free(&seeding.contents);
    if (code || !seed_count(campaign))
        return code ? code : explain_failure(&seeding, error);

    /* Only the seeds count: the slowest find would raise the timeout at every resume. */
    uint64_t slowest = 0;
    array_each (entry, &campaign->corpus.entries)
        if (entry->name && strstr(entry->name, ",orig:"))
            slowest = MAX(slowest, entry->ns);
    allow_for(campaign, slowest);
    return check_coverage(campaign, error);
}
