#include "fuzz/crash/heap_check.h"

#include <errno.h>

#include "fuzz/crash/checkable.h"
#include "fuzz/crash/samples.h"
#include "fuzz/crash/screening.h"
#include "fuzz/crash/suspicions.h"
#include "fuzz/crash/waiting_line.h"
#include "fuzz/run/budget.h"
#include "util/alloc.h"
#include "util/clock.h"

#define SLOWDOWN 3 /* of the timeout */

/* A batch starts with cold caches, so samples wait until there are so many, or for so long. */
#define BATCH_SAMPLES 128
#define BATCH_WAIT_NS (100 * NS_PER_MS)

/* How far the confirming of new suspects may run ahead of the time share. */
#define SUSPECTS_ADVANCE_NS (3 * NS_PER_SECOND)

/* Of a line whose inputs may as well be dropped. */
#define LINE_LIMIT 256

/* In the order in which they are served. */
enum line_name {
    LINE_SUSPECTS, /* inputs with suspects that are new */
    LINE_URGENT,   /* queue entries that are still to be screened */
    LINE_ENTRIES,
    LINE_DOUBTED_ENTRIES, /* with suspects of which other inputs have been cleared */
    LINE_DOUBTS,          /* other such inputs */
    LINE_LATEST,          /* the last that has no more than those had */
    /* Entries without suspects. A far stride can land in another block, where it meets no poison,
     * but seldom gets past a guard page. */
    LINE_GUARDED,
    LINE_COUNT,
};

struct heap_check {
    struct screening *screening;   /* NULL if it does not work; entries then get guard pages */
    check_set checks;              /* that work */
    const struct program *program; /* the campaign's */
    struct triage *triage;
    const struct notes *notes;
    bool has_begun;
    struct heap_check_totals totals;
    struct budget all, doubts, guarded;
    uint64_t last_batch_ns;

    struct waiting_line lines[LINE_COUNT];
    struct waiting_input current; /* taken last */
    struct suspicions suspicions;
    struct samples samples;
};

struct heap_check *heap_check_create(const struct executor_options *options, check_set checks,
                                     struct triage *triage, const struct notes *notes)
{
    struct heap_check *check = alloc_zeroed(1, sizeof *check);
    check->screening = screening_create(options, checks);
    check->checks = checks;
    check->program = options->program;
    check->triage = triage;
    check->notes = notes;
    triage_lend_screening(triage, check->screening);
    check->all = (struct budget){.percent = 15, .advance_ns = 200 * NS_PER_MS};
    check->doubts = (struct budget){.percent = 2, .advance_ns = 300 * NS_PER_MS};
    check->guarded = (struct budget){.percent = 1, .advance_ns = 20 * NS_PER_MS};
    return check;
}

/* Go on without screening, and with no more than `checks`. */
static void fall_back(struct heap_check *check, check_set checks)
{
    triage_lend_screening(check->triage, NULL);
    screening_destroy(check->screening);
    check->screening = NULL;
    check->checks &= checks;
    for (size_t i = 0; !check->checks && i < LINE_COUNT; i++)
        waiting_line_clear(&check->lines[i]);
}

void heap_check_destroy(struct heap_check *check)
{
    fall_back(check, 0);
    suspicions_free(&check->suspicions);
    free((void *)check->current.input.data);
    free(check);
}

void heap_check_add(struct heap_check *check, struct bytes input, uint32_t source, uint64_t chance,
                    bool urgent)
{
    if (check->checks)
        waiting_line_add(&check->lines[urgent ? LINE_URGENT : LINE_ENTRIES],
                         (struct waiting_input){input, source, chance, true});
}

void heap_check_sample(struct heap_check *check, struct bytes input, uint64_t checksum,
                       uint32_t source, uint64_t chance)
{
    if (check->screening)
        samples_offer(&check->samples, input, checksum, source, chance);
}

/* By now the program has shown its modules. */
static void begin(struct heap_check *check)
{
    check->has_begun = true;
    const char *obstacle = screening_obstacle(check->program);
    if (obstacle)
        notes_say(check->notes, "not looking for silent memory errors: %s", obstacle);
    check->checks = obstacle ? 0 : crash_usable_checks(check->program, check->checks, check->notes);
    if (check->checks)
        screening_narrow(check->screening, check->checks);
    else
        fall_back(check, 0);
}

/* Those of a queue entry are never dropped. */
static void add_doubt(struct heap_check *check, struct waiting_input run, enum urgency urgency)
{
    struct waiting_line *line = &check->lines[run.is_entry ? LINE_DOUBTED_ENTRIES : LINE_DOUBTS];
    if (!run.is_entry && (urgency == URGENCY_LOW || waiting_line_length(line) >= LINE_LIMIT)) {
        line = &check->lines[LINE_LATEST];
        waiting_line_clear(line);
    }
    waiting_line_add(line, run);
}

/* Put an input that has been screened in the line that its suspects call for. */
static void weigh(struct heap_check *check, struct waiting_input run, struct suspects suspects)
{
    enum urgency urgency = suspicions_weigh(&check->suspicions, suspects);
    if (urgency == URGENCY_HIGH)
        waiting_line_add(&check->lines[LINE_SUSPECTS], run);
    else if (urgency != URGENCY_NONE)
        add_doubt(check, run, urgency);
}

static int screen_samples(struct heap_check *check, uint64_t timeout_ns, struct error *error)
{
    struct samples *samples = &check->samples;
    const struct bytes *inputs = samples->inputs + samples->next;
    struct suspects all;
    int ran = screening_run_batch(check->screening, inputs, samples->count - samples->next,
                                  &samples->chance, timeout_ns, &all, error);
    if (ran < 0)
        return ran;
    for (size_t start = 0, end = 0; start < all.count; start = end) {
        uint32_t job = all.items[start].job;
        while (end < all.count && all.items[end].job == job)
            end++;
        if (job < (uint32_t)ran)
            weigh(check,
                  (struct waiting_input){inputs[job], samples->sources[samples->next + job],
                                         samples->chance},
                  (struct suspects){all.items + start, end - start});
    }
    check->totals.runs += (uint64_t)ran;
    samples_drop(samples, (size_t)ran);
    return 0;
}

static int confirm(struct heap_check *check, struct suspects suspects, uint64_t timeout_ns,
                   struct heap_finding *finding, struct error *error)
{
    /* They may have been shown to be bugs while the input has waited. */
    if (suspicions_weigh(&check->suspicions, suspects) == URGENCY_NONE)
        return 0;
    int code = triage_suspects(check->triage, finding->input, finding->chance, timeout_ns, suspects,
                               &finding->verdict, error);
    bool is_bug = finding->verdict.outcome == OUTCOME_CRASH;
    if (code)
        return code;
    for (size_t i = 0; is_bug && i < MIN(suspects.count, 64); i++)
        if ((finding->verdict.settled ?: 1) >> i & 1)
            suspicions_settle(&check->suspicions, &suspects.items[i]);
    if (!is_bug)
        suspicions_clear(&check->suspicions, suspects);
    check->totals.suspected++;
    check->totals.cleared += !is_bug;
    return is_bug;
}

static int serve_line(struct heap_check *check, enum line_name name, uint64_t timeout_ns,
                      struct heap_finding *finding, struct error *error)
{
    free((void *)check->current.input.data);
    struct waiting_input next = check->current = waiting_line_take(&check->lines[name]);
    *finding = (struct heap_finding){next.input, next.source, next.chance};
    bool is_unscreened = name == LINE_URGENT || name == LINE_ENTRIES;
    check->totals.runs += is_unscreened;
    if (name == LINE_GUARDED || !check->screening)
        return triage_suspect(check->triage, CHECK_HEAP, next.input, next.chance, timeout_ns,
                              &finding->verdict, error)
                   ?: finding->verdict.outcome == OUTCOME_CRASH;

    struct suspects suspects;
    int code =
        screening_run(check->screening, next.input, next.chance, timeout_ns, &suspects, error);
    struct waiting_line *guarded = &check->lines[LINE_GUARDED];
    if (code == -ENOTSUP)
        waiting_line_add(&check->lines[name], next);
    if (code)
        return code;
    if (name == LINE_URGENT && !suspects.count && check->checks & CHECK_HEAP &&
        waiting_line_length(guarded) < LINE_LIMIT)
        waiting_line_add(guarded, next);
    if (is_unscreened)
        weigh(check, next, suspects);
    else if (name == LINE_SUSPECTS && suspicions_are_worn(&check->suspicions, suspects))
        add_doubt(check, next, URGENCY_MEDIUM);
    else
        return confirm(check, suspects, timeout_ns, finding, error);
    return 0;
}

/* The budget that a line has to keep to, besides that of all; or NULL. */
static struct budget *budget_of(struct heap_check *check, enum line_name name)
{
    if (name >= LINE_DOUBTED_ENTRIES && name <= LINE_LATEST)
        return &check->doubts;
    return name == LINE_GUARDED ? &check->guarded : NULL;
}

/* The line to serve next, or LINE_COUNT. */
static enum line_name choose_line(struct heap_check *check, bool is_end, uint64_t now)
{
    for (enum line_name name = 0; name < (is_end ? LINE_LATEST : LINE_COUNT); name++) {
        const struct budget *budget =
            is_end && name == LINE_DOUBTED_ENTRIES ? NULL : budget_of(check, name);
        if (waiting_line_length(&check->lines[name]) && (!budget || budget_allows(budget, now)))
            return name;
    }
    return LINE_COUNT;
}

static bool samples_are_due(const struct heap_check *check, bool is_end, uint64_t now)
{
    const struct samples *samples = &check->samples;
    return check->screening && samples->count &&
           (is_end || samples->next || samples->count >= BATCH_SAMPLES ||
            now - check->last_batch_ns > BATCH_WAIT_NS);
}

int heap_check_work(struct heap_check *check, struct heap_check_turn turn,
                    struct heap_finding *finding, struct error *error)
{
    if (!check->has_begun)
        begin(check);
    samples_balance(&check->samples, turn.executions, check->totals.runs);
    uint64_t timeout_ns = turn.timeout_ns * SLOWDOWN;
    int code = 0;
    for (uint64_t now = clock_ns(); !code && check->checks;) {
        enum line_name name = choose_line(check, turn.end_ns, now);
        struct budget all = check->all;
        all.advance_ns = name == LINE_SUSPECTS ? SUSPECTS_ADVANCE_NS : all.advance_ns;
        if (turn.end_ns ? now > turn.end_ns : !budget_allows(&all, now))
            break;
        uint64_t started = now;
        if (name != LINE_COUNT) {
            code = serve_line(check, name, timeout_ns, finding, error);
        } else if (samples_are_due(check, turn.end_ns, now)) {
            code = screen_samples(check, timeout_ns, error);
            check->last_batch_ns = now;
        } else {
            break;
        }
        budget_spend(&check->all, started, now = clock_ns());
        if (budget_of(check, name))
            budget_spend(budget_of(check, name), started, now);
        if (code == -ENOTSUP) {
            notes_say(check->notes, "%s, since the fast memory checks cannot run: %s",
                      check->checks & CHECK_HEAP
                          ? "checking only the heap, and only for queue entries"
                          : "checking no accesses",
                      error->message);
            fall_back(check, CHECK_HEAP);
            code = 0;
        }
    }
    uint64_t left = heap_check_totals(check).waiting +
                    waiting_line_length(&check->lines[LINE_SUSPECTS]) +
                    waiting_line_length(&check->lines[LINE_DOUBTED_ENTRIES]);
    if (turn.end_ns && !code && left)
        notes_say(check->notes,
                  "out of time for the memory checks, with %lu inputs still waiting; resuming the "
                  "campaign checks them",
                  left);
    return code;
}

struct heap_check_totals heap_check_totals(const struct heap_check *check)
{
    struct heap_check_totals totals = check->totals;
    totals.waiting = waiting_line_length(&check->lines[LINE_URGENT]) +
                     waiting_line_length(&check->lines[LINE_ENTRIES]);
    return totals;
}
