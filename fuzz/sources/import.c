#include "fuzz/sources/import.h"

#include <string.h>

#include "fuzz/run/chances.h"
#include "fuzz/run/run_files.h"
#include "util/alloc.h"

/* Listing other queues gets a fiftieth of the time. */
#define LISTING_FACTOR 50

static int import_one(void *context, const struct listed_input *file, struct bytes input,
                      const struct run_result *result, struct error *error)
{
    const struct import *import = context;
    if (input.size && (result->novel || result->outcome != import->wanted)) {
        bool has_id = strncmp(file->name, "id:", 3) == 0;
        struct origin origin =
            origin_make(ORIGIN_IMPORT, import->peer, has_id ? (uint32_t)output_id(file->name) : 0);
        origin.chance = executor_chance(import->executor);
        int code = intake_judge(import->intake, input, result, &origin, error);
        executor_set_timeout(import->executor, import->timeouts->limit_ns);
        if (code < 0)
            return code;
    }
    return monitor_tick(import->monitor, error);
}

/* A peer's inputs were found under another start-up. They run under their own values while the
 * budget for restarts lasts, and else under the nearest. */
static void fit_chances(struct import *import, struct listed_input *files, size_t count)
{
    uint64_t now = clock_ns(), paid_for = CHANCE_REAL;
    for (struct listed_input *file = files; file < files + count; file++) {
        uint64_t own = chances_for_input(import->executor, file->chance);
        if (!executor_chance_restarts(import->executor, own) ||
            (paid_for != CHANCE_REAL && chance_startup(own) == chance_startup(paid_for)))
            continue;
        if (budget_allows(&import->restarts, now)) {
            budget_spend(&import->restarts, now, now + import->round_trip_ns);
            paid_for = own;
        } else {
            file->chance = chances_nearest(import->executor, own);
        }
    }
}

static int import_files(void *context, const char *peer, const struct listed_input *files,
                        size_t count, struct error *error)
{
    struct import *import = context;
    uint64_t started = clock_ns();
    import->peer = peer;
    executor_set_timeout(import->executor, import->timeouts->limit_ns);
    AUTO_FREE struct listed_input *fitted = alloc_copy(files, count * sizeof *files);
    fit_chances(import, fitted, count);
    int code = run_files(import->executor, fitted, count, import_one, import, import->notes, error);
    import->running_ns += clock_ns() - started;
    return code;
}

int import_open(struct import *import, struct sync_options options, uint64_t start_ns,
                struct error *error)
{
    import->round_trip_ns = 2 * start_ns;
    import->restarts = (struct budget){.percent = 1, .advance_ns = 500 * NS_PER_MS};
    /* So that a target with a slow start waits for its first. */
    uint64_t now = clock_ns();
    budget_spend(&import->restarts, now, now + start_ns);
    options.import = import_files;
    options.context = import;
    return sync_open(&import->sync, &options, error);
}

void import_close(struct import *import)
{
    sync_close(import->sync);
}

int import_now(struct import *import, struct error *error)
{
    if (!import->sync)
        return 0;
    TIME_SCOPE(import->account, ACTIVITY_SYNCING);
    uint64_t started = clock_ns();
    import->running_ns = 0;
    int code = sync_round(import->sync, error);
    uint64_t now = clock_ns(), listing_ns = now - started - import->running_ns;
    uint64_t cheap_ns = MAX(NS_PER_SECOND, listing_ns * LISTING_FACTOR);
    import->due_ns = now + (import->interval_ns ? import->interval_ns : cheap_ns);
    return code;
}

int import_if_due(struct import *import, struct error *error)
{
    return clock_ns() < import->due_ns ? 0 : import_now(import, error);
}
