#include "fuzz/referee/plain_runs.h"

#include <string.h>

#include "util/alloc.h"
#include "util/file.h"

/* Of the timeout for a hang. A plain run waits for a CPU in its own time. */
#define SEED_SLOWDOWN 2

void plain_runs_open(struct plain_runs *runs)
{
    runs->hangs = (struct budget){.percent = 2, .advance_ns = 20 * NS_PER_MS};
}

void plain_runs_close(struct plain_runs *runs)
{
    listing_free_inputs(&runs->seeds);
}

/* A file that cannot be read has been reported elsewhere, or is gone. */
static int run_file(const struct plain_runs *runs, const char *path, const struct origin *origin,
                    uint64_t timeout_ns, struct error *error)
{
    AUTO_FREE char *data = NULL;
    size_t size;
    if (file_read(path, INPUT_LIMIT, &data, &size, &(struct error){0}))
        return 0;
    struct bytes input = {(uint8_t *)data, size};
    return intake_try_plain(runs->intake, input, origin, timeout_ns, error);
}

size_t plain_runs_seeds_left(const struct plain_runs *runs)
{
    return runs->seeds.count - runs->seeds_done;
}

int plain_runs_of_seeds(struct plain_runs *runs, uint64_t ns, struct error *error)
{
    uint64_t end = clock_ns() + ns;
    while (plain_runs_seeds_left(runs)) {
        /* The count covers all sessions, so each goes on where the last one stopped. */
        const char *path = runs->seeds.items[runs->stats->plain_seed_runs % runs->seeds.count].path;
        struct origin origin = origin_of_seed(basename(path));
        int code = run_file(runs, path, &origin, runs->timeouts->hang_ns * SEED_SLOWDOWN, error);
        if (code)
            return code;
        runs->seeds_done++;
        runs->stats->plain_seed_runs++;
        if (clock_ns() >= end)
            break;
    }
    return 0;
}

int plain_runs_of_hangs(struct plain_runs *runs, struct error *error)
{
    uint64_t *done = &runs->stats->plain_hang_runs;
    if (*done >= runs->output->shelves[SHELF_HANGS].count)
        return 0;
    uint64_t started = clock_ns();
    if (!budget_allows(&runs->hangs, started))
        return 0;
    TIME_SCOPE(runs->account, ACTIVITY_TIMEOUTS);
    name_list names = {0};
    listing_names(&names, runs->output->shelves[SHELF_HANGS].directory, "id:");
    int code = 0;
    if (*done < names.count) {
        AUTO_FREE char *path = output_path(runs->output, SHELF_HANGS, names.items[*done]);
        struct origin origin = origin_parse(names.items[*done]);
        code = run_file(runs, path, &origin, runs->timeouts->hang_ns, error);
    }
    *done += !code;
    listing_free_names(&names);
    budget_spend(&runs->hangs, started, clock_ns());
    return code;
}
