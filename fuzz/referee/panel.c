#include "fuzz/referee/panel.h"

#include <errno.h>

#include "forkserver/route.h"
#include "fuzz/referee/strays.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"

/* At the start so many files are heard if time allows, and more while they differ. */
#define START_FILES     3
#define START_NS        (20 * NS_PER_MS)
#define DOUBTFUL_FILES  8
#define WITNESSES_TRIED 3 /* in each mode */

void panel_clear(struct panel *panel)
{
    array_each (witness, &panel->witnesses)
        free((void *)witness->input.data);
    array_free(&panel->witnesses);
    panel->matches = 0;
}

static enum likeness wanted_likeness(const struct panel *panel)
{
    return panel->ignores_numbers ? ALIKE_IN_WORDS : ALIKE_IN_ALL;
}

int panel_hear(struct panel *panel, struct bytes input, uint64_t timeout_ns,
               struct comparison *comparison, struct error *error)
{
    struct executor_options options = panel->rig->options;
    options.timeout_ns = timeout_ns;
    int code = comparison_make(comparison, panel->rig->tracing.executor, &options,
                               wanted_likeness(panel), input, error);
    const struct mode *needed = NULL;
    if (!code && comparison->started_programs)
        code = strays_check(panel->rig, input, &needed, panel->notes, error);
    if (code)
        return code;
    if (!needed && comparison->needs_reader)
        needed = strays_include_reader(panel->rig, panel->notes);
    if (needed) {
        panel_clear(panel);
        panel->better = needed;
    }
    if (needed || comparison->differs) {
        struct bytes copy = {alloc_copy(input.data, input.size), input.size};
        array_push(&panel->witnesses, (struct witness){copy, *comparison});
    } else if (comparison->likeness > ALIKE_IN_NOTHING) {
        panel->matches++;
    }
    return needed != NULL;
}

/* Returns 1 if the witness is now alike in what it differed in, and takes some edge. */
static int is_cured(const struct witness *witness, struct executor *executor,
                    const struct executor_options *options, struct error *error)
{
    enum likeness wanted = MAX(witness->comparison.likeness + 1, ALIKE_IN_WORDS);
    struct comparison now;
    int code = comparison_make(&now, executor, options, wanted, witness->input, error);
    if (code || now.differs || now.likeness <= witness->comparison.likeness)
        return code;
    return program_edge_count(options->program) > 0;
}

/* Returns 1 if `mode` cures the witnesses. The trial leaves no trace in the caller's edge ids. */
static int try_mode(const struct panel *panel, const struct mode *mode, struct error *error)
{
    struct rig trial = *panel->rig;
    trial.mode = mode;
    int code = rig_open(&trial, panel->notes, error);
    int cured = code ? code : 1;
    for (size_t i = 0; cured > 0 && i < MIN(panel->witnesses.count, WITNESSES_TRIED); i++)
        cured = is_cured(&panel->witnesses.items[i], trial.tracing.executor, &trial.options, error);
    rig_close(&trial);
    /* A mode in which the target does not start is only one that does not match. */
    return cured == -EINTR ? cured : cured > 0;
}

static int try_modes(struct panel *panel, struct error *error)
{
    for (const struct mode *mode = panel->rig->mode; (mode = mode_after(mode));) {
        int cured = try_mode(panel, mode, error);
        if (cured > 0)
            panel->better = mode;
        if (cured)
            return cured;
    }
    return 0;
}

static bool differ_only_in_numbers(const struct panel *panel)
{
    array_each (witness, &panel->witnesses)
        if (witness->comparison.likeness < ALIKE_IN_WORDS)
            return false;
    return true;
}

int panel_find_mode(struct panel *panel, struct error *error)
{
    int found = try_modes(panel, error);
    if (!found)
        panel->ignores_numbers |= differ_only_in_numbers(panel);
    if (found > 0) {
        AUTO_FREE char *difference = comparison_describe(&panel->witnesses.items->comparison);
        notes_say(panel->notes, "%s. To match that, each input now runs %s (mode %s)", difference,
                  panel->better->how, panel->better->name);
    }
    return found;
}

/* As panel_hear(). A file that is empty or cannot be read is not heard. */
static int hear_file(struct panel *panel, const char *path, size_t *heard, struct error *error)
{
    AUTO_FREE char *data = NULL;
    size_t size;
    if (file_read(path, INPUT_LIMIT, &data, &size, &(struct error){0}) || !size)
        return 0;
    ++*heard;
    return panel_hear(panel, (struct bytes){(uint8_t *)data, size}, panel->rig->options.timeout_ns,
                      &(struct comparison){0}, error);
}

static int hear_files(struct panel *panel, const input_list *files, struct error *error)
{
    const struct executor_options *options = &panel->rig->options;
    uint64_t end = clock_ns() + START_NS;
    size_t count = MIN(files->count, DOUBTFUL_FILES), heard = 0;
    for (size_t i = 0; i < count; i++) {
        bool in_doubt = panel->witnesses.count && panel->witnesses.count >= panel->matches;
        if (heard && !in_doubt && (heard >= START_FILES || clock_ns() > end))
            break;
        int code = hear_file(panel, files->items[i * files->count / count].path, &heard, error);
        if (code)
            return code;
    }
    return heard ? 0
                 : panel_hear(panel, options->sample, options->timeout_ns, &(struct comparison){0},
                              error);
}

/* Whether nothing speaks for this mode. A run that passes a limit may only need more room. */
static bool is_hopeless(const struct panel *panel)
{
    array_each (witness, &panel->witnesses) {
        enum outcome outcome = witness->comparison.fuzzed.outcome;
        if (witness->comparison.likeness >= ALIKE_IN_WORDS || outcome == OUTCOME_TIMEOUT ||
            outcome == OUTCOME_LIMIT)
            return false;
    }
    return !panel->matches;
}

static int explain_mismatch(const struct panel *panel, struct error *error)
{
    const char *words = executor_point(panel->rig->tracing.executor)->last_words;
    AUTO_FREE char *difference = comparison_describe(&panel->witnesses.items->comparison);
    AUTO_FREE char *said = *words ? alloc_format(" (where it said: %s)", words) : alloc_copy("", 0);
    return error_set(error, -EPROTO,
                     "no mode runs any seed as the plain binary does: %s%s. It may use %%gs, look "
                     "at its own memory map or code, or have a memory error on these inputs. Turn "
                     "such checks off, or try other seeds",
                     difference, said);
}

int panel_check_start(struct panel *panel, const input_list *files, struct error *error)
{
    int code = strays_check_files(panel->rig, files, panel->notes, error);
    while (!code && (code = hear_files(panel, files, error)) > 0) {
        panel_clear(panel);
        code = rig_move(panel->rig, panel->better, error);
    }
    if (code || panel->witnesses.count <= panel->matches)
        return code;
    bool hopeless = is_hopeless(panel);
    int found = panel_find_mode(panel, error);
    if (found > 0 && (code = rig_move(panel->rig, panel->better, error)))
        return code;
    return found || !hopeless ? found : explain_mismatch(panel, error);
}
