/* intake.c: decides what becomes of a run, and takes inputs into the queue. */
#include <stdio.h>
#include <string.h>

#include "fuzz/campaign_parts.h"
#include "fuzz/run/run_files.h"
#include "util/alloc.h"
#include "util/clock.h"

#define DISMISSED_LIMIT 65536

char *intake_describe(const struct campaign *campaign, const struct origin *origin)
{
    if (origin->label)
        return alloc_format("%s", origin->label);
    char repeats[16] = "";
    if (origin->depth)
        snprintf(repeats, sizeof repeats, ",rep:%u", origin->depth);
    return alloc_format("src:%06u,time:%lu,execs:%lu,op:%s%s", origin->parent,
                        monitor_run_ms(campaign), monitor_executions(campaign), origin->operation,
                        repeats);
}

void intake_reassess(void *context, uint32_t id, double *values)
{
    struct campaign *campaign = context;
    if (campaign->measure_is_stale)
        measure_refresh(campaign->measure, executor_seen(campaign->executor, campaign->wanted));
    campaign->measure_is_stale = false;
    struct dynamic_properties now =
        measure_dynamic(campaign->measure, campaign->corpus.entries.items[id].blocks);
    values[PROPERTY_UNTOUCH_NUM] = now.untouch_num;
    values[PROPERTY_CRASH_NUM] = now.crash_num;
}

/* Measure the new entry `id`. The facts last until the next call. */
static struct seed_facts take_in(struct campaign *campaign, uint32_t id, uint32_t parent,
                                 const struct assessment *assessment)
{
    struct hits hits = assessment->hits;
    struct trace_properties trace;
    struct entry *entry = &campaign->corpus.entries.items[id];
    entry->checksum = assessment->result.checksum;
    entry->ns = assessment->result.ns;
    entry->varies = assessment->varies;
    entry->blocks = measure_trace(campaign->measure, hits, &trace);
    novelty_accept(campaign->novelty, hits);
    campaign->measure_is_stale = true;
    for (struct bytes token; measure_next_token(campaign->measure, &token);)
        dictionary_add(&campaign->dictionary, TOKEN_STATIC, token);

    uint32_t *ids = array_reserve(&campaign->edge_ids, hits.count + 1);
    for (size_t i = 0; i < hits.count; i++)
        ids[i] = hits.items[i].id;
    return (struct seed_facts){
        id,
        parent,
        entry->checksum,
        entry->ns,
        entry->size,
        {ids, hits.count},
        {
            [PROPERTY_CMP_CONST_NUM] = trace.cmp_const_num,
            [PROPERTY_MEM_NUM] = trace.mem_num,
            [PROPERTY_FUNC_NUM] = trace.func_num,
            [PROPERTY_LOOP_NUM] = trace.loop_num,
            [PROPERTY_GLOBAL_NUM] = trace.global_num,
            [PROPERTY_GLOBAL_ASSIGN_NUM] = trace.global_assign_num,
        },
    };
}

static size_t first_difference(const struct entry *parent, struct bytes input)
{
    size_t at = 0, size = parent->data ? MIN(parent->size, input.size) : 0;
    while (at < size && parent->data[at] == input.data[at])
        at++;
    return at;
}

/* `old` is the seed that the input replaces, or SEED_NONE. */
static int enqueue(struct campaign *campaign, struct bytes input, uint32_t old,
                   const struct assessment *assessment, const struct origin *origin,
                   struct error *error)
{
    AUTO_FREE char *source = intake_describe(campaign, origin);
    bool is_seed = strstr(source, ",orig:");
    AUTO_FREE char *description =
        old == SEED_NONE
            ? alloc_format("%s%s", source, assessment->new_edge && !is_seed ? ",+cov" : "")
            : alloc_format("%s,replaces:%06u", source, old);
    uint32_t id;
    int code = corpus_save(&campaign->corpus, description, input, &id, error);
    if (code)
        return code;
    struct entry *entries = campaign->corpus.entries.items;
    if (!origin->label)
        entries[id].focus = first_difference(&entries[origin->parent], input);
    struct seed_facts facts =
        take_in(campaign, id, origin->label ? SEED_NONE : origin->parent, assessment);
    if (campaign->faults.heap_check)
        heap_check_add(campaign->faults.heap_check, input, id, assessment->new_edge);
    if (old != SEED_NONE) {
        sched_replace(campaign->sched, old, &facts);
        return corpus_retire(&campaign->corpus, old, error);
    }
    sched_add(campaign->sched, &facts);
    if (!is_seed) {
        campaign->monitor.last_find_ns = clock_ns();
        campaign->stats.last_find = (uint64_t)time(NULL);
    }
    return 0;
}

static void check_reset(struct campaign *campaign)
{
    if (campaign->reset_given_up || campaign->options->reset == RESET_FORK ||
        !novelty_totals(campaign->novelty)->unfaithful)
        return;
    campaign->reset_given_up = true;
    executor_set_reset(campaign->executor, RESET_FORK);
    notes_say(&campaign->options->notes,
              "after an in-place reset this target behaves differently than in a new process, so "
              "each input now gets a new one (as with --reset fork), which is slower");
}

/* Returns 1 if the input still ends as wanted. Otherwise this has dealt with it. */
static int examine(struct campaign *campaign, struct bytes input, const struct run_result *first,
                   enum scrutiny scrutiny, const struct origin *origin,
                   struct assessment *assessment, struct error *error)
{
    executor_set_timeout(campaign->executor, campaign->timeouts.hang_ns);
    int code = novelty_examine(campaign->novelty, input, first, scrutiny, assessment, error);
    check_reset(campaign);
    enum outcome outcome = assessment->result.outcome;
    if (code || outcome == campaign->wanted)
        return code ? code : 1;

    if (campaign->dismissed.count == DISMISSED_LIMIT)
        table_free(&campaign->dismissed);
    ++*table_slot(&campaign->dismissed, first->checksum);
    if (outcome == OUTCOME_CRASH)
        code = faults_crash(campaign, input, &assessment->result, origin, error);
    else if (outcome != OUTCOME_EXIT)
        code =
            faults_runaway(campaign, input, &assessment->result, assessment->hits, origin, error);
    return MIN(code, 0);
}

static int consider(struct campaign *campaign, struct bytes input, const struct run_result *first,
                    enum scrutiny scrutiny, const struct origin *origin, struct error *error)
{
    struct assessment assessment;
    int code = examine(campaign, input, first, scrutiny, origin, &assessment, error);
    if (code <= 0 || !(assessment.result.novel || origin->keep))
        return MIN(code, 0);
    code = enqueue(campaign, input, SEED_NONE, &assessment, origin, error);
    if (!code && campaign->wanted == OUTCOME_CRASH)
        code = faults_crash(campaign, input, &assessment.result, origin, error);
    return code < 0 ? code : 1;
}

/* One bad run does not rule a path out, but each further try costs a worker: thin them out. */
static bool is_dismissed(struct campaign *campaign, uint64_t checksum)
{
    uint64_t *times = table_find(&campaign->dismissed, checksum);
    return times && (*times & (*times - 1)) && ++*times;
}

static int judge_limit(struct campaign *campaign, struct bytes input, const struct origin *origin,
                       struct error *error)
{
    struct run_result result;
    struct hits hits;
    executor_set_timeout(campaign->executor, campaign->timeouts.hang_ns);
    int code = executor_run(campaign->executor, input, RUN_FRESH, &result, &hits, error);
    if (code || result.outcome != OUTCOME_LIMIT)
        return code;
    return faults_runaway(campaign, input, &result, hits, origin, error);
}

int intake_judge(struct campaign *campaign, struct bytes input, const struct run_result *first,
                 const struct origin *origin, struct error *error)
{
    struct run_result result = *first;
    if (result.outcome == OUTCOME_TIMEOUT) {
        int ended = faults_slow(campaign, input, &result, origin, error);
        if (ended <= 0)
            return ended;
    }
    campaign->stats.total_crashes += result.outcome == OUTCOME_CRASH;
    campaign->stats.total_limits += result.outcome == OUTCOME_LIMIT;
    if (result.outcome == campaign->wanted) {
        if (!origin->keep && (!result.novel || is_dismissed(campaign, result.checksum)))
            return 0;
        TIME_SCOPE(&campaign->account, ACTIVITY_CALIBRATION);
        return consider(campaign, input, &result, SCRUTINY_IF_NEW, origin, error);
    }
    if (result.outcome == OUTCOME_CRASH) {
        int code = faults_crash(campaign, input, &result, origin, error);
        check_reset(campaign);
        return code;
    }
    return result.outcome == OUTCOME_LIMIT && result.novel
               ? judge_limit(campaign, input, origin, error)
               : 0;
}

int intake_audit(struct campaign *campaign, struct bytes input, const struct run_result *result,
                 const struct origin *origin, struct error *error)
{
    return consider(campaign, input, result, SCRUTINY_FRESH, origin, error);
}

int intake_resume(struct campaign *campaign, const struct listed_input *file, struct bytes input,
                  const struct run_result *result, struct error *error)
{
    struct origin origin = {(uint32_t)output_id(file->name), "resume"};
    if (result->outcome != campaign->wanted) {
        bool crashed = result->outcome == OUTCOME_CRASH;
        int code = crashed ? faults_crash(campaign, input, result, &origin, error) : 0;
        return MIN(code, 0);
    }
    /* The work timeout depends on how long a run in a new worker takes. */
    bool timed = novelty_totals(campaign->novelty)->cold_ns;
    struct assessment assessment;
    int code = examine(campaign, input, result, timed ? SCRUTINY_LIGHT : SCRUTINY_FRESH, &origin,
                       &assessment, error);
    if (code <= 0)
        return code;
    uint32_t id = corpus_adopt(&campaign->corpus, file, input);
    struct seed_facts facts = take_in(campaign, id, SEED_NONE, &assessment);
    sched_add(campaign->sched, &facts);
    if (campaign->faults.heap_check && assessment.new_edge)
        heap_check_add(campaign->faults.heap_check, input, id, false);
    return 1;
}

static bool holds_up(const struct campaign *campaign, uint32_t old, struct bytes input,
                     const struct run_result *result)
{
    struct mutant mutant = {result->checksum, result->ns, input.size,
                            result->outcome == campaign->wanted};
    return sched_prefers(campaign->sched, old, &mutant);
}

int intake_replace(struct campaign *campaign, uint32_t old, struct bytes input,
                   const struct run_result *result, const struct origin *origin,
                   struct error *error)
{
    /* Most candidates owe their score to noise in one timing, and a warm run shows it. */
    static const enum scrutiny steps[] = {SCRUTINY_LIGHT, SCRUTINY_FRESH};
    struct assessment assessment = {.result = *result};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        struct run_result last = assessment.result;
        int code = examine(campaign, input, &last, steps[i], origin, &assessment, error);
        if (code <= 0 || assessment.varies || !holds_up(campaign, old, input, &assessment.result))
            return MIN(code, 0);
    }
    return enqueue(campaign, input, old, &assessment, origin, error);
}

struct import {
    struct campaign *campaign;
    const char *peer;
};

static int import_one(void *context, const struct listed_input *file, struct bytes input,
                      const struct run_result *result, struct error *error)
{
    const struct import *import = context;
    struct campaign *campaign = import->campaign;
    if (input.size && (result->novel || result->outcome != campaign->wanted)) {
        AUTO_FREE char *label =
            alloc_format("sync:%s,src:%06lu", import->peer,
                         strncmp(file->name, "id:", 3) ? 0 : output_id(file->name));
        int code = intake_judge(campaign, input, result, &(struct origin){.label = label}, error);
        executor_set_timeout(campaign->executor, campaign->timeouts.limit_ns);
        if (code < 0)
            return code;
    }
    return monitor_tick(campaign, error);
}

int intake_import(void *context, const char *peer, const struct listed_input *files, size_t count,
                  struct error *error)
{
    struct campaign *campaign = context;
    uint64_t started = clock_ns();
    executor_set_timeout(campaign->executor, campaign->timeouts.limit_ns);
    int code = run_files(campaign->executor, files, count, import_one,
                         &(struct import){campaign, peer}, &campaign->options->notes, error);
    campaign->sync_due_ns += clock_ns() - started;
    return code;
}
