#include "fuzz/run/lingering.h"

#include <errno.h>
#include <libgen.h>

#include "forkserver/plain.h"
#include "fuzz/run/run_files.h"
#include "fuzz/store/origin.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"

#define FILES_TRIED 16
/* If none has waited after so long, the others are not tried. */
#define TRIAL_NS (500 * NS_PER_MS)
/* Of a run that has been ended as idle: the time that it gets to end by itself. */
#define SLOWDOWN  10
#define MARGIN_NS (100 * NS_PER_MS)

struct trial {
    const struct lingering *lingering;
    struct executor *executor;
    struct error *error;
    bool confirmed;
};

static int run(const struct trial *trial, struct bytes input, bool lingers,
               struct run_result *result)
{
    trial->lingering->target->lingers = lingers;
    int code = executor_run(trial->executor, input, 0, result, NULL, trial->error);
    trial->lingering->target->lingers = false;
    return code;
}

/* Returns 1 if some process of the plain binary, such as a daemon, does not get to its end. */
static int waits_plainly(const struct trial *trial, struct bytes input)
{
    const struct executor_options *options = trial->lingering->options;
    struct target target = *trial->lingering->target;
    target.lingers = true;
    target.show_output = false;
    struct plain_options how = {
        .target = &target, .timeout_ns = options->timeout_ns, .stop = options->stop, .hasty = true};
    AUTO_FREE struct plain *plain = alloc_resize(NULL, 1, sizeof *plain);
    int code = plain_start(plain, &how, input, trial->error);
    if (!code)
        code = plain_wait(plain, trial->error);
    bool waits = plain->left_waiting || plain->result.outcome == OUTCOME_TIMEOUT;
    plain_stop(plain);
    return code ? code : waits;
}

/* Returns 1 if the target waits after `input`. One that naps often and then exits seems to, and so
 * does one that the snapshot has left without an answer. So the first is checked. */
static int waits_after(struct trial *trial, struct bytes input)
{
    struct run_result result;
    int code = run(trial, input, true, &result);
    if (code || !result.idle || trial->confirmed)
        return code ? code : result.idle;
    /* Naps take no real time there. */
    uint64_t timeout_ns = trial->lingering->options->timeout_ns;
    executor_set_timeout(trial->executor, MIN(timeout_ns, result.ns * SLOWDOWN + MARGIN_NS));
    code = run(trial, input, false, &result);
    executor_set_timeout(trial->executor, timeout_ns);
    if (code || result.outcome != OUTCOME_TIMEOUT)
        return code;
    int waits = waits_plainly(trial, input);
    trial->confirmed = waits > 0;
    return waits;
}

static int waits_after_file(struct trial *trial, const char *path)
{
    AUTO_FREE char *data = NULL;
    size_t size;
    if (file_read(path, INPUT_LIMIT, &data, &size, &(struct error){0}))
        return 0;
    return waits_after(trial, (struct bytes){(uint8_t *)data, size});
}

/* The list borrows from `files`. */
static input_list seeds_among(const input_list *files)
{
    input_list seeds = {0};
    array_each (file, files)
        if (origin_parse(basename(file->path)).kind == ORIGIN_SEED)
            array_push(&seeds, *file);
    return seeds;
}

/* Returns 1 if it waits after half of those that are tried. */
static int mostly_waits(struct trial *trial, const input_list *files)
{
    size_t count = MIN(files->count, FILES_TRIED), needed = (count + 1) / 2, waited = 0;
    uint64_t end = clock_ns() + TRIAL_NS;
    for (size_t i = 0; waited < needed && waited + count - i >= needed; i++) {
        if (i > 1 && !waited && clock_ns() > end)
            break;
        int waits = waits_after_file(trial, files->items[i * files->count / count].path);
        if (waits < 0)
            return waits;
        waited += (size_t)waits;
    }
    return waited >= needed;
}

int lingering_decide(const struct lingering *lingering, struct executor *executor,
                     const input_list *files, struct error *error)
{
    if (lingering->target->lingers)
        return 0;
    struct trial trial = {lingering, executor, error};
    input_list seeds = seeds_among(files);
    int waits = files->count ? mostly_waits(&trial, seeds.count ? &seeds : files)
                             : waits_after(&trial, snapshot_sample((struct bytes){0}));
    array_free(&seeds);
    if (waits <= 0)
        return waits;
    lingering->target->lingers = true;
    notes_say(lingering->notes, "the target does not exit, but waits after ordinary inputs; a run "
                                "ends when it has taken its input and can only wait");
    return 0;
}

int lingering_decide_apart(const struct lingering *lingering, const input_list *files,
                           struct error *error)
{
    if (lingering->target->lingers)
        return 0;
    struct target quiet = *lingering->target;
    quiet.show_output = false;
    struct executor_options options = {.target = &quiet,
                                       .program = program_create(NULL),
                                       .sample = run_files_sample(files),
                                       .timeout_ns = lingering->options->timeout_ns,
                                       .stop = lingering->options->stop,
                                       .chance = lingering->options->chance};
    struct executor *executor;
    int code = executor_open(&executor, &options, error);
    if (!code)
        code = lingering_decide(&(struct lingering){&quiet, &options, lingering->notes}, executor,
                                files, error);
    lingering->target->lingers = quiet.lingers;
    executor_close(executor);
    program_destroy(options.program);
    free((void *)options.sample.data);
    return code == -EINTR ? code : 0;
}

input_list lingering_seeds_near(const char *path)
{
    AUTO_FREE char *copy = alloc_format("%s", path);
    const char *directory = dirname(copy);
    /* From a shelf, and from a bug's folder. */
    static const char *const ways[] = {"..", "../.."};
    input_list files = {0};
    for (size_t i = 0; i < COUNT_OF(ways) && !files.count; i++) {
        AUTO_FREE char *queue = alloc_format("%s/%s/queue", directory, ways[i]);
        listing_inputs(&files, queue, NULL, &(struct notes){0}, &(struct error){0});
    }
    return files;
}
