#include "fuzz/crash/fill_check.h"

#include "fuzz/crash/checkable.h"
#include "fuzz/crash/leak_sanitizer.h"
#include "fuzz/crash/unset_search.h"
#include "fuzz/run/budget.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/table.h"

#define SLOWDOWN     2 /* of the timeout */
#define SAMPLE_LIMIT 8
/* Neighbours in a batch are alike, so only one mutant in so many is a sample. */
#define SAMPLE_STRIDE 16

enum line {
    LINE_URGENT,
    LINE_OTHERS,
    /* Entries that leave blocks as earlier ones did. These may still be lost only here. */
    LINE_LEFTOVERS,
    LINE_SAMPLES,
    LINE_COUNT,
};

struct fill_check {
    check_set checks;
    bool has_begun;
    struct triage *triage;
    struct fill_runs *runs;
    const struct notes *notes;
    struct budget budget;
    struct waiting_line lines[LINE_COUNT];
    unsigned offers;        /* of samples */
    void *current;          /* the input of the entry that was checked last */
    struct table leftovers; /* contexts in which blocks have been left, with about how many */
};

struct fill_check *fill_check_create(check_set checks, struct triage *triage,
                                     const struct notes *notes)
{
    if (!(checks &= CHECK_UNINITIALIZED | CHECK_LEAK))
        return NULL;
    struct fill_check *check = alloc_zeroed(1, sizeof *check);
    *check = (struct fill_check){checks, false,
                                 triage, triage_fills(triage),
                                 notes,  .budget = {.percent = 4, .advance_ns = 100 * NS_PER_MS}};
    return check;
}

static void shut_down(struct fill_check *check)
{
    check->checks = 0;
    for (enum line line = 0; line < LINE_COUNT; line++)
        waiting_line_clear(&check->lines[line]);
}

void fill_check_destroy(struct fill_check *check)
{
    if (!check)
        return;
    shut_down(check);
    table_free(&check->leftovers);
    free(check->current);
    free(check);
}

void fill_check_add(struct fill_check *check, struct waiting_input entry, bool urgent)
{
    entry.is_entry = true;
    if (check->checks)
        waiting_line_add(&check->lines[urgent ? LINE_URGENT : LINE_OTHERS], entry);
}

void fill_check_sample(struct fill_check *check, struct waiting_input sample)
{
    struct waiting_line *line = &check->lines[LINE_SAMPLES];
    if (check->checks && line->inputs.count < SAMPLE_LIMIT && ++check->offers % SAMPLE_STRIDE == 0)
        waiting_line_add(line, sample);
}

size_t fill_check_waiting(const struct fill_check *check)
{
    return waiting_line_length(&check->lines[LINE_URGENT]) +
           waiting_line_length(&check->lines[LINE_OTHERS]);
}

/* Returns CHECK_LEAK if the entry's run has left blocks in a way that no earlier one did. */
static check_set count_leftovers(struct fill_check *check, const struct waiting_input *entry)
{
    struct soft_filled filled = soft_filled(check->runs->options.tracer);
    struct table counts = {0};
    bool is_new = false;
    for (size_t i = 0; i < FILL_BLOCKS; i++) {
        if (filled.blocks[i].run != filled.run)
            continue;
        uint64_t context = filled.blocks[i].context, count = ++*table_slot(&counts, context);
        if (!(count & (count - 1)))
            is_new |= !(*table_slot(&check->leftovers, count * FILL_CONTEXTS + context))++;
    }
    if (!is_new && counts.count && entry->is_entry)
        waiting_line_add(&check->lines[LINE_LEFTOVERS], *entry);
    table_free(&counts);
    return is_new ? CHECK_LEAK : 0;
}

static void drop_if_unusable(struct fill_check *check, enum check kind, const char *name)
{
    const struct crash_setup *setup = check->runs->setup;
    if (!(check->checks & kind) || (kind == CHECK_LEAK && leak_sanitizer_is_in(setup)))
        return;
    AUTO_FREE char *obstacle = crash_origin_check_obstacle(setup->program, kind);
    if (!obstacle)
        return;
    notes_say(check->notes, "not looking for %s: %s", name, obstacle);
    check->checks &= ~(check_set)kind;
}

/* Returns the checks that have a suspicion. */
static int screen(struct fill_check *check, const struct waiting_input *entry, uint64_t timeout_ns,
                  struct error *error)
{
    struct fill_runs *runs = check->runs;
    if (!check->has_begun) {
        drop_if_unusable(check, CHECK_UNINITIALIZED, "uninitialized memory");
        drop_if_unusable(check, CHECK_LEAK, "leaks");
        check->has_begun = true;
    }
    bool is_needed = check->checks & CHECK_LEAK || (check->checks && fill_runs_see_unset(runs));
    int code =
        is_needed ? fill_runs_begin(runs, entry->input, entry->chance, timeout_ns, error) : 0;
    if (runs->obstacle)
        notes_say(check->notes, "not looking for uninitialized memory%s: %s",
                  check->checks & CHECK_LEAK ? " or leaks" : "", runs->obstacle);
    if (!code)
        shut_down(check);
    if (code <= 0)
        return code;
    struct run_result zeroed;
    if ((code = fill_runs_run(runs, entry->input, &(struct fill_plan){0}, &zeroed, error)))
        return code;
    check_set suspected = check->checks & CHECK_LEAK ? count_leftovers(check, entry) : 0;
    if (!(check->checks & CHECK_UNINITIALIZED) || !fill_runs_see_unset(runs))
        return (int)suspected;
    for (size_t i = 0; i < FILL_CONTEXTS; i++)
        runs->orders.muted[i] = runs->doubts[i] >= FILL_SETTLED;
    code = unset_search(runs, entry->input, &zeroed, NULL, error);
    return code < 0 ? code : (int)(suspected | (code ? CHECK_UNINITIALIZED : 0));
}

static int check_next(struct fill_check *check, enum line line, uint64_t timeout_ns,
                      struct waiting_input *entry, struct verdict *verdict, struct error *error)
{
    *entry = waiting_line_take(&check->lines[line]);
    free(check->current);
    check->current = (void *)entry->input.data;
    int suspected = line == LINE_LEFTOVERS ? CHECK_LEAK : screen(check, entry, timeout_ns, error);
    if (suspected <= 0)
        return suspected;
    if (suspected & CHECK_UNINITIALIZED) /* a stray read may be the cause */
        suspected |= CHECKS_OF_ACCESSES;
    int code = triage_suspect(check->triage, (check_set)suspected, entry->input, entry->chance,
                              timeout_ns, verdict, error);
    return code ? code : verdict->outcome == OUTCOME_CRASH;
}

int fill_check_work(struct fill_check *check, uint64_t timeout_ns, uint64_t end_ns,
                    struct waiting_input *entry, struct verdict *verdict, struct error *error)
{
    int code = 0;
    for (enum line line = 0; !code && line < (end_ns ? LINE_SAMPLES : LINE_COUNT);) {
        if (!waiting_line_length(&check->lines[line])) {
            line++;
            continue;
        }
        uint64_t now = clock_ns();
        if (end_ns ? now >= end_ns : !budget_allows(&check->budget, now))
            break;
        code = check_next(check, line, timeout_ns * SLOWDOWN, entry, verdict, error);
        /* New bugs are few, and must not hold up the search for the next. */
        if (code <= 0 || !verdict->new_bug)
            budget_spend(&check->budget, now, clock_ns());
    }
    return code;
}
