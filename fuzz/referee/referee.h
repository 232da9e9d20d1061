/* referee.h: holds a campaign to the plain binary (docs/referee.md). Between visits it compares
 * entries of the queue, and gives the seeds that still lack one their plain run. */
#pragma once
#include "fuzz/referee/panel.h"
#include "fuzz/referee/plain_runs.h"

#define EXIT_CODES 256

/* Set the fields above the gap, which are borrowed, and call referee_open(). */
struct referee {
    struct panel *panel;
    struct plain_runs *plain_runs;
    struct intake *intake;
    struct corpus *corpus;
    const struct timeouts *timeouts;
    const struct odometer *odometer;
    struct time_account *account;
    struct stats *stats;
    const struct notes *notes;

    struct budget budget;
    uint64_t samples[EXIT_CODES]; /* of entries that end with each */
    size_t entries_seen;
    bool has_new_code; /* an entry ends as none that was compared */
    bool seeds_turn;
    size_t witnesses_needed; /* for a search; it doubles when one fails */
};

/* Once the seeds are in the queue. What is booked to ACTIVITY_REFEREE so far is paid back first. */
void referee_open(struct referee *referee);

/* Before the seeds run: panel_check_start() on the inputs that made an earlier session in
 * `directory` move, and then on `files`. */
int referee_check_start(struct panel *panel, const char *directory, const input_list *files,
                        struct error *error);

/* Between visits. Cheap when it is not due. Returns -ERESTART once the panel has a better mode. */
int referee_work(struct referee *referee, struct error *error);

/* At the end: spend up to a second on the seeds that are left, and say if that is not enough. */
int referee_finish(struct referee *referee, struct error *error);
