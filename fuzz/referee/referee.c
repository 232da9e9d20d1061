#include "fuzz/referee/referee.h"

#include <errno.h>

#include "forkserver/route.h"
#include "util/alloc.h"
#include "util/file.h"

#define WITNESS_DIRECTORY OUTPUT_STATE "/witnesses"
#define WITNESSES_NEEDED  3
/* Differences that are rarer than one in this many are single inputs' own. */
#define MATCHES_PER_WITNESS 4
/* An entry that exits with 0 waits until each other code has been compared this much more often. */
#define SUCCESS_WEIGHT 4
/* A new exit code may be a panic's, and a difference may be one of many. Both are looked into this
 * far ahead of the budget. */
#define URGENT_ADVANCE_NS NS_PER_SECOND

/* Half as much again, so that a campaign's first runs fit into its 1% too. */
static void charge(struct referee *referee, uint64_t started, uint64_t ns)
{
    budget_spend(&referee->budget, started, started + ns + ns / 2);
}

void referee_open(struct referee *referee)
{
    referee->budget = (struct budget){.percent = 1, .advance_ns = 30 * NS_PER_MS};
    referee->witnesses_needed = WITNESSES_NEEDED;
    charge(referee, clock_ns(), referee->account->ns[ACTIVITY_REFEREE]);
}

static int save_witnesses(const struct referee *referee, struct error *error)
{
    AUTO_FREE char *directory =
        alloc_format("%s/" WITNESS_DIRECTORY, referee->corpus->output->directory);
    int code = file_make_directories(directory, error);
    for (size_t i = 0; !code && i < MIN(referee->panel->witnesses.count, WITNESSES_NEEDED); i++) {
        AUTO_FREE char *path = alloc_format("%s/%zu", directory, i);
        code = file_write(path, referee->panel->witnesses.items[i].input, error);
    }
    return code;
}

int referee_check_start(struct panel *panel, const char *directory, const input_list *files,
                        struct error *error)
{
    AUTO_FREE char *path = alloc_format("%s/" WITNESS_DIRECTORY, directory);
    input_list earlier = {0};
    listing_inputs(&earlier, path, NULL, panel->notes, &(struct error){0});
    int code = earlier.count ? panel_check_start(panel, &earlier, error) : 0;
    listing_free_inputs(&earlier);
    panel_clear(panel);
    if (!code || code == -EPROTO)
        code = panel_check_start(panel, files, error);
    panel_clear(panel);
    return code;
}

static void look_at_new_entries(struct referee *referee)
{
    const struct corpus *corpus = referee->corpus;
    /* A wrapper may go on to another program just when this one succeeds. */
    bool success_tells = executor_point(referee->panel->rig->tracing.executor)->is_wrapped;
    for (; referee->entries_seen < corpus->entries.count; referee->entries_seen++) {
        const struct entry *entry = &corpus->entries.items[referee->entries_seen];
        referee->has_new_code |=
            (entry->exit_code || success_tells) && !referee->samples[entry->exit_code];
    }
}

/* The lower, the sooner. */
static uint64_t rank(const struct referee *referee, const struct entry *entry)
{
    uint64_t samples = referee->samples[entry->exit_code];
    uint64_t by_code = entry->exit_code ? samples : samples * SUCCESS_WEIGHT + 1;
    return (uint64_t)entry->comparisons << 32 | MIN(by_code, UINT32_MAX);
}

/* The newest of those that rank first. */
static uint32_t choose_entry(const struct referee *referee)
{
    const struct entry *entries = referee->corpus->entries.items, *best = NULL;
    array_each (entry, &referee->corpus->entries)
        if (entry->name && (!best || rank(referee, entry) <= rank(referee, best)))
            best = entry;
    return (uint32_t)(best - entries);
}

/* Look for another mode if enough of the latest inputs differ. */
static int weigh_witnesses(struct referee *referee, struct error *error)
{
    struct panel *panel = referee->panel;
    if (panel->matches > panel->witnesses.count * MATCHES_PER_WITNESS)
        panel_clear(panel);
    if (panel->witnesses.count < referee->witnesses_needed)
        return 0;
    int found = panel_find_mode(panel, error);
    int code = found > 0 ? save_witnesses(referee, error) : found;
    panel_clear(panel);
    referee->witnesses_needed *= 2;
    return found > 0 && !code ? -ERESTART : code;
}

static int compare_entry(struct referee *referee, uint32_t id, struct error *error)
{
    struct entry *entry = &referee->corpus->entries.items[id];
    entry->comparisons++;
    referee->samples[entry->exit_code]++;
    if (entry->differs)
        return 0;
    struct bytes input;
    struct comparison comparison;
    uint64_t timeout_ns = referee->timeouts->hang_ns;
    int code = corpus_load(referee->corpus, id, &input, error);
    if (!code)
        code = panel_hear(referee->panel, input, timeout_ns, &comparison, error);
    if (code > 0)
        return save_witnesses(referee, error) ?: -ERESTART;
    if (code)
        return code;
    referee->stats->compared_inputs++;
    entry->differs = comparison.differs;

    struct origin origin = odometer_origin(referee->odometer, "referee", id);
    if (comparison.plain_crashed)
        code = intake_try_plain(referee->intake, input, &origin, timeout_ns, error);
    if (!code && comparison.differs)
        code = intake_keep_differing(referee->intake, input, &origin, error);
    return code ? code : weigh_witnesses(referee, error);
}

static int take_turn(struct referee *referee, struct error *error)
{
    referee->seeds_turn = !referee->seeds_turn && !referee->has_new_code;
    if (referee->seeds_turn && plain_runs_seeds_left(referee->plain_runs))
        return plain_runs_of_seeds(referee->plain_runs, 0, error);
    int code = compare_entry(referee, choose_entry(referee), error);
    referee->has_new_code = false;
    referee->entries_seen = 0;
    return code;
}

int referee_work(struct referee *referee, struct error *error)
{
    int code = plain_runs_of_hangs(referee->plain_runs, error);
    look_at_new_entries(referee);
    struct budget budget = referee->budget;
    if (referee->has_new_code || referee->panel->witnesses.count)
        budget.advance_ns = URGENT_ADVANCE_NS;
    uint64_t started = clock_ns();
    if (code || !budget_allows(&budget, started))
        return code;
    TIME_SCOPE(referee->account, ACTIVITY_REFEREE);
    code = take_turn(referee, error);
    charge(referee, started, clock_ns() - started);
    return code;
}

int referee_finish(struct referee *referee, struct error *error)
{
    TIME_SCOPE(referee->account, ACTIVITY_REFEREE);
    int code = plain_runs_of_seeds(referee->plain_runs, NS_PER_SECOND, error);
    size_t left = plain_runs_seeds_left(referee->plain_runs);
    if (left)
        notes_say(
            referee->notes,
            "%zu %s had no run on the plain binary in this session; resuming goes on with that",
            left, left == 1 ? "seed has" : "seeds have");
    return code;
}
