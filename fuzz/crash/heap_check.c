#include "fuzz/crash/heap_check.h"

#include <errno.h>
#include <string.h>

#include "fuzz/crash/checkable.h"
#include "fuzz/run/budget.h"
#include "util/alloc.h"
#include "util/clock.h"

/* Samples wait in one buffer; the largest input that fits is the largest that is sampled. */
#define SAMPLE_BYTES (1 * MIB)
#define SAMPLE_LIMIT 32
#define PATH_SLOTS   ((size_t)1 << 15)
/* The tight allocator is given up if more than one run in this many fails under it. */
#define FALSE_ALARM_RATE 16
#define SLOWDOWN         2 /* of the timeout */
/* Each restart of the target may add a copy of the allocator to the executor's modules. */
#define MODULE_LIMIT 1000

struct waiting {
    uint8_t *data;
    size_t size;
    uint32_t source;
    uint64_t chance;
};

/* Queue entries, oldest first. Each owns its data; those before `next` are done. */
struct line {
    ARRAY(struct waiting) entries;
    size_t next;
};

struct heap_check {
    struct target target;
    struct executor_options options;
    struct executor *executor;     /* has a program of its own, since it sees the allocator too */
    const struct program *program; /* the campaign's */
    struct triage *triage;
    const struct notes *notes;
    bool unable;
    uint64_t runs;
    uint64_t false_alarms; /* crashes of the executor that were no heap errors */
    struct budget all, sampling;

    struct line urgent, others;
    uint8_t *current; /* the entry that was checked last */

    struct waiting samples[SAMPLE_LIMIT];
    size_t sample_count, sample_bytes;
    uint8_t buffer[SAMPLE_BYTES];
    uint32_t paths[PATH_SLOTS]; /* a cache of the checksums that have been taken */
};

struct heap_check *heap_check_create(const struct executor_options *options, struct triage *triage,
                                     const struct notes *notes)
{
    struct heap_check *check = alloc_zeroed(1, sizeof *check);
    check->target = *options->target;
    check->target.allocator = ALLOCATOR_TIGHT;
    check->target.show_output = false;
    check->options = *options;
    check->options.target = &check->target;
    check->program = options->program;
    check->options.program = NULL;
    check->options.tracer = NULL;
    check->options.reset = RESET_FORK;
    check->triage = triage;
    check->notes = notes;
    check->all = (struct budget){.percent = 9, .advance_ns = 100 * NS_PER_MS};
    check->sampling = (struct budget){.percent = 3, .advance_ns = 5 * NS_PER_MS};
    return check;
}

static void close_executor(struct heap_check *check)
{
    triage_lend_checked(check->triage, NULL);
    executor_close(check->executor);
    program_destroy(check->options.program);
    check->executor = NULL;
    check->options.program = NULL;
}

static size_t line_length(const struct line *line)
{
    return line->entries.count - line->next;
}

static void line_clear(struct line *line)
{
    while (line_length(line))
        free(line->entries.items[line->next++].data);
    array_free(&line->entries);
    line->next = 0;
}

static void shut_down(struct heap_check *check)
{
    close_executor(check);
    check->unable = true;
    line_clear(&check->urgent);
    line_clear(&check->others);
    check->sample_count = 0;
}

void heap_check_destroy(struct heap_check *check)
{
    shut_down(check);
    free(check->current);
    free(check);
}

void heap_check_add(struct heap_check *check, struct bytes input, uint32_t source, uint64_t chance,
                    bool urgent)
{
    struct line *line = urgent ? &check->urgent : &check->others;
    if (!check->unable)
        array_push(&line->entries, (struct waiting){alloc_copy(input.data, input.size), input.size,
                                                    source, chance});
}

void heap_check_sample(struct heap_check *check, struct bytes input, uint64_t checksum,
                       uint32_t source, uint64_t chance)
{
    if (check->unable || check->sample_count == SAMPLE_LIMIT ||
        input.size > SAMPLE_BYTES - check->sample_bytes)
        return;
    uint32_t *path = &check->paths[checksum % PATH_SLOTS], mark = (uint32_t)(checksum >> 32) | 1;
    if (*path == mark)
        return;
    *path = mark;
    uint8_t *copy = memcpy(check->buffer + check->sample_bytes, input.data, input.size);
    check->samples[check->sample_count++] = (struct waiting){copy, input.size, source, chance};
    check->sample_bytes += input.size;
}

static int give_up(struct heap_check *check, const char *reason)
{
    notes_say(check->notes, "not looking for silent heap errors: %s", reason);
    shut_down(check);
    return 0;
}

static int open_executor(struct heap_check *check, struct bytes sample, struct error *error)
{
    AUTO_FREE char *obstacle = crash_heap_check_obstacle(check->program);
    if (obstacle)
        return give_up(check, obstacle);
    check->options.sample = sample;
    check->options.program = program_create(NULL);
    int code = executor_open(&check->executor, &check->options, error);
    if (code && code != -EINTR && check->target.allocator == ALLOCATOR_TIGHT) {
        check->target.allocator = ALLOCATOR_CHECKING;
        code = executor_open(&check->executor, &check->options, error);
    }
    if (code)
        return code == -EINTR ? code : give_up(check, error->message);
    triage_lend_checked(check->triage, check->executor);
    return 0;
}

static void note_false_alarm(struct heap_check *check)
{
    if (check->target.allocator != ALLOCATOR_TIGHT ||
        check->false_alarms++ <= executor_status(check->executor).runs / FALSE_ALARM_RATE)
        return;
    close_executor(check);
    check->target.allocator = ALLOCATOR_CHECKING;
}

static int check_input(struct heap_check *check, const struct waiting *waiting, uint64_t timeout_ns,
                       struct heap_finding *finding, struct error *error)
{
    *finding =
        (struct heap_finding){{waiting->data, waiting->size}, waiting->source, waiting->chance};
    check->options.chance = waiting->chance;
    if (check->executor && program_module_count(check->options.program) > MODULE_LIMIT)
        close_executor(check);
    int code = check->executor ? 0 : open_executor(check, finding->input, error);
    if (code || check->unable)
        return code;
    struct run_result result;
    executor_set_chance(check->executor, waiting->chance);
    executor_set_timeout(check->executor, timeout_ns * SLOWDOWN);
    code = executor_run(check->executor, finding->input, 0, &result, NULL, error);
    if (code || result.outcome != OUTCOME_CRASH)
        return code;
    code = triage_suspect(check->triage, CHECK_HEAP, finding->input, waiting->chance,
                          timeout_ns * SLOWDOWN, &finding->verdict, error);
    if (!code && finding->verdict.outcome != OUTCOME_CRASH)
        note_false_alarm(check);
    return code ? code : finding->verdict.outcome == OUTCOME_CRASH;
}

static struct waiting take_entry(struct heap_check *check)
{
    struct line *line = line_length(&check->urgent) ? &check->urgent : &check->others;
    struct waiting entry = line->entries.items[line->next++];
    if (!line_length(line))
        line_clear(line);
    free(check->current);
    check->current = entry.data;
    return entry;
}

static struct waiting take_sample(struct heap_check *check)
{
    struct waiting sample = check->samples[--check->sample_count];
    check->sample_bytes -= sample.size;
    return sample;
}

int heap_check_work(struct heap_check *check, uint64_t timeout_ns, struct heap_finding *finding,
                    struct error *error)
{
    int code = 0;
    for (uint64_t now = clock_ns(); !code && budget_allows(&check->all, now);) {
        bool is_entry = heap_check_totals(check).waiting;
        if (!is_entry && (!check->sample_count || !budget_allows(&check->sampling, now)))
            break;
        struct waiting waiting = is_entry ? take_entry(check) : take_sample(check);
        uint64_t started = now;
        code = check_input(check, &waiting, timeout_ns, finding, error);
        budget_spend(&check->all, started, now = clock_ns());
        if (!is_entry)
            budget_spend(&check->sampling, started, now);
        check->runs += !check->unable;
    }
    return code;
}

struct heap_check_totals heap_check_totals(const struct heap_check *check)
{
    return (struct heap_check_totals){check->runs,
                                      line_length(&check->urgent) + line_length(&check->others)};
}
