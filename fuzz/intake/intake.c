#include "fuzz/intake/intake.h"

#include "fuzz/crash/hot_loop.h"
#include "fuzz/intake/chores.h"
#include "fuzz/intake/classify.h"
#include "fuzz/intake/crashes.h"
#include "fuzz/intake/relearn.h"
#include "fuzz/intake/slow.h"
#include "fuzz/run/chances.h"
#include "util/alloc.h"

struct intake {
    struct intake_options options;
    struct classifier classifier;
    struct fault_edges edges;
    struct known_crashes known;
    struct findings findings;
    struct crashes crashes;
    struct slow slow;
    struct chores chores;
};

struct intake *intake_open(const struct intake_options *options)
{
    struct executor *executor = options->executor;
    struct novelty *novelty = options->novelty;
    const struct timeouts *timeouts = options->timeouts;
    struct time_account *account = options->account;
    struct backlog crashes = {options->output, SHELF_WAITING_CRASHES, options->notes};
    struct backlog slow = {options->output, SHELF_WAITING_SLOW, options->notes};

    struct intake *intake = alloc_zeroed(1, sizeof *intake);
    *intake = (struct intake){
        .options = *options,
        .classifier = {executor, novelty, timeouts, account, options->wanted},
        .edges = {executor, options->program, novelty, options->wanted},
        .findings = {options->output, options->stats, options->queue->measure},
        .crashes = {executor, novelty, options->triage, timeouts, account, &intake->edges,
                    &intake->known, &intake->findings, crashes},
        .slow = {executor, novelty, timeouts, account, options->stats, slow},
        .chores = {executor, options->triage, options->queue->heap_check, timeouts,
                   options->odometer, account, &intake->findings, options->queue->fill_check,
                   options->stats},
    };
    crashes_open(&intake->crashes);
    slow_open(&intake->slow);
    return intake;
}

void intake_close(struct intake *intake)
{
    if (!intake)
        return;
    slow_close(&intake->slow);
    crashes_close(&intake->crashes);
    known_crashes_free(&intake->known);
    fault_edges_free(&intake->edges);
    classifier_free(&intake->classifier);
    free(intake);
}

int intake_relearn(struct intake *intake, bool make_reports,
                   const struct campaign_observer *observer, struct error *error)
{
    const struct intake_options *options = &intake->options;
    struct relearn relearn = {
        .executor = options->executor,
        .edges = &intake->edges,
        .known = &intake->known,
        .triage = options->triage,
        .make_reports = make_reports,
        .hang_ns = options->timeouts->hang_ns,
        .observer = observer,
        .notes = options->notes,
    };
    return relearn_faults(&relearn, options->output, error);
}

/* A false alarm is fuzzed like any input that exits, though each of its runs looks like a crash.
 * `file` is NULL, unless it is in the queue's directory already. */
static int take_false_alarm(struct intake *intake, struct cleared *cleared,
                            const struct listed_input *file, struct error *error)
{
    const struct intake_options *options = &intake->options;
    struct assessment assessment;
    chances_replay(options->executor, cleared->origin.chance);
    cleared->origin.chance = executor_chance(options->executor);
    executor_set_timeout(options->executor, options->timeouts->hang_ns);
    int code = novelty_glance(options->novelty, cleared->input, &assessment, error);
    if (code || assessment.result.outcome != OUTCOME_CRASH || !cleared->input.size)
        return code;
    if (file)
        queue_adopt(options->queue, file, cleared->input, cleared->origin.chance, &assessment);
    else if (assessment.result.novel)
        code = queue_add(options->queue, cleared->input, &assessment, &cleared->origin, error);
    return code;
}

static int take_false_alarms(struct intake *intake, const struct listed_input *file,
                             struct error *error)
{
    int code = 0;
    for (struct cleared cleared; !code && crashes_next_cleared(&intake->crashes, &cleared);) {
        if (intake->options.wanted == OUTCOME_EXIT)
            code = take_false_alarm(intake, &cleared, file, error);
        free((void *)cleared.input.data);
    }
    return code;
}

static int take_crash(struct intake *intake, struct bytes input, const struct run_result *result,
                      const struct origin *origin, struct error *error)
{
    struct queue *queue = intake->options.queue;
    int found = crashes_take(&intake->crashes, input, result, origin, error);
    if (found == 0)
        return take_false_alarms(intake, NULL, error);
    if (found > 0 && queue_is_visiting(queue, origin))
        sched_credit_crash(queue->sched);
    return found;
}

static int take_new(struct intake *intake, struct bytes input, const struct assessment *assessment,
                    const struct origin *origin, struct error *error)
{
    TIME_SCOPE(intake->options.account, ACTIVITY_CALIBRATION);
    int code = queue_add(intake->options.queue, input, assessment, origin, error);
    /* With -C, the queue holds crashes. */
    if (!code && assessment->result.outcome == OUTCOME_CRASH)
        code = take_crash(intake, input, &assessment->result, origin, error);
    return code < 0 ? code : 1;
}

static int take_runaway(struct intake *intake, struct bytes input, const struct run_result *result,
                        struct hits hits, const struct origin *origin, struct error *error)
{
    bool is_news = fault_edges_learn(&intake->edges, result->outcome, hits);
    if (is_news)
        runaways_offer(triage_runaways(intake->options.triage), input, origin->chance,
                       result->outcome, hot_loop_key(result, hits));
    return findings_add_runaway(&intake->findings, input, result, is_news, origin, error);
}

/* Give an input that has an outcome to its owner. Returns 1 for a find. */
static int hand_over(struct intake *intake, struct bytes input, const struct judgement *judgement,
                     const struct origin *origin, struct error *error)
{
    const struct assessment *assessment = &judgement->assessment;
    int found = 0;
    if (judgement->class == CLASS_NEW)
        found = take_new(intake, input, assessment, origin, error);
    else if (judgement->class == CLASS_CRASH)
        found = take_crash(intake, input, &assessment->result, origin, error);
    else if (judgement->class == CLASS_HANG || judgement->class == CLASS_LIMIT)
        found = take_runaway(intake, input, &assessment->result, assessment->hits, origin, error);
    reset_guard_check(intake->options.reset_guard);
    return found;
}

static int count_and_classify(struct intake *intake, struct bytes input,
                              const struct run_result *result, bool keep,
                              struct judgement *judgement, struct error *error)
{
    intake->options.stats->total_crashes += result->outcome == OUTCOME_CRASH;
    intake->options.stats->total_limits += result->outcome == OUTCOME_LIMIT;
    return classify(&intake->classifier, input, result, keep, judgement, error);
}

static int judge_longer_run(struct intake *intake, struct bytes input, const struct longer_run *run,
                            const struct origin *origin, struct error *error)
{
    struct judgement judgement = {CLASS_HANG, {run->result, run->hits}};
    int code = 0;
    if (run->result.outcome != OUTCOME_TIMEOUT)
        code = count_and_classify(intake, input, &run->result, false, &judgement, error);
    return code ? code : hand_over(intake, input, &judgement, origin, error);
}

static int judge(struct intake *intake, struct bytes input, const struct run_result *result,
                 bool keep, const struct origin *origin, struct error *error)
{
    struct judgement judgement;
    int code = count_and_classify(intake, input, result, keep, &judgement, error);
    if (code)
        return code;
    if (judgement.class != CLASS_SLOW)
        return hand_over(intake, input, &judgement, origin, error);
    struct longer_run run;
    int ended = slow_take(&intake->slow, input, result, origin, &run, error);
    return ended > 0 ? judge_longer_run(intake, input, &run, origin, error) : ended;
}

int intake_judge(struct intake *intake, struct bytes input, const struct run_result *result,
                 const struct origin *origin, struct error *error)
{
    return judge(intake, input, result, false, origin, error);
}

int intake_keep(struct intake *intake, struct bytes input, const struct run_result *result,
                const struct origin *origin, struct error *error)
{
    return judge(intake, input, result, true, origin, error);
}

int intake_audit(struct intake *intake, struct bytes input, const struct run_result *result,
                 const struct origin *origin, struct error *error)
{
    struct judgement judgement;
    int code =
        classify_closely(&intake->classifier, input, result, SCRUTINY_FRESH, &judgement, error);
    return code ? code : hand_over(intake, input, &judgement, origin, error);
}

int intake_set_aside(struct intake *intake, struct bytes input, const struct run_result *result,
                     const struct origin *origin, struct error *error)
{
    if (result->outcome != OUTCOME_CRASH)
        return 0;
    return crashes_set_aside(&intake->crashes, input, result, origin, error);
}

int intake_try_plain(struct intake *intake, struct bytes input, const struct origin *origin,
                     uint64_t timeout_ns, struct error *error)
{
    return crashes_try_plain(&intake->crashes, input, origin, timeout_ns, error);
}

int intake_keep_differing(struct intake *intake, struct bytes input, const struct origin *origin,
                          struct error *error)
{
    return findings_add_differing(&intake->findings, input, origin, error);
}

int intake_keep_sequence(struct intake *intake, const struct bytes *inputs, size_t count,
                         const struct origin *origin, struct error *error)
{
    const struct intake_options *options = &intake->options;
    /* One of them may well have damaged the heap, and shows that alone. */
    for (size_t i = 0; options->queue->heap_check && i < count; i++)
        heap_check_add(options->queue->heap_check, inputs[i], origin->source, origin->chance, true);
    return findings_add_sequence(&intake->findings, inputs, count, origin, options->notes, error);
}

/* Returns 1 if the input still ends as wanted. If not, its owner has had it. */
static int run_again(struct intake *intake, struct bytes input, struct run_result last,
                     enum scrutiny scrutiny, const struct origin *origin,
                     struct assessment *assessment, struct error *error)
{
    struct judgement judgement;
    int code = classify_closely(&intake->classifier, input, &last, scrutiny, &judgement, error);
    if (code)
        return code;
    *assessment = judgement.assessment;
    reset_guard_check(intake->options.reset_guard);
    if (assessment->result.outcome == intake->options.wanted)
        return 1;
    code = hand_over(intake, input, &judgement, origin, error);
    return MIN(code, 0);
}

int intake_resume(struct intake *intake, const struct listed_input *file, struct bytes input,
                  const struct run_result *result, struct error *error)
{
    const struct intake_options *options = &intake->options;
    struct origin origin =
        odometer_origin(options->odometer, "resume", (uint32_t)output_id(file->name));
    if (result->outcome != options->wanted) {
        bool crashed = result->outcome == OUTCOME_CRASH;
        int code = crashed ? crashes_take(&intake->crashes, input, result, &origin, error) : 0;
        return code < 0 ? code : take_false_alarms(intake, file, error);
    }
    /* The work timeout depends on how long a run in a new worker takes. */
    bool timed = novelty_totals(options->novelty)->cold_ns;
    struct assessment assessment;
    int code = run_again(intake, input, *result, timed ? SCRUTINY_LIGHT : SCRUTINY_FRESH, &origin,
                         &assessment, error);
    if (code > 0)
        queue_adopt(options->queue, file, input, origin.chance, &assessment);
    return MIN(code, 0);
}

int intake_replace(struct intake *intake, uint32_t old, struct bytes input,
                   const struct run_result *result, const struct origin *origin,
                   struct error *error)
{
    /* Most candidates owe their score to noise in one timing, and a warm run shows it. */
    static const enum scrutiny steps[] = {SCRUTINY_LIGHT, SCRUTINY_FRESH};
    struct queue *queue = intake->options.queue;
    struct assessment assessment = {.result = *result};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        int code =
            run_again(intake, input, assessment.result, steps[i], origin, &assessment, error);
        if (code <= 0)
            return code;
        struct mutant mutant = {assessment.result.checksum, assessment.result.ns, input.size, true};
        if (assessment.varies || !sched_prefers(queue->sched, old, &mutant))
            return 0;
    }
    struct origin replacement = *origin;
    replacement.replaces = true;
    replacement.replaced = old;
    return queue_add(queue, input, &assessment, &replacement, error);
}

static int work_on_slow(struct intake *intake, struct error *error)
{
    struct climber climber;
    struct longer_run run;
    int ended = slow_work(&intake->slow, &climber, &run, error);
    if (ended <= 0)
        return ended;
    int code = judge_longer_run(intake, climber.input, &run, &climber.origin, error);
    slow_release(&intake->slow, &climber, code >= 0);
    return MIN(code, 0);
}

int intake_work(struct intake *intake, struct error *error)
{
    TIME_SCOPE(intake->options.account, ACTIVITY_CRASHES);
    int code = crashes_work(&intake->crashes, error);
    if (!code)
        code = take_false_alarms(intake, NULL, error);
    if (!code)
        code = work_on_slow(intake, error);
    return code ? code : chores_work(&intake->chores, error);
}

int intake_finish(struct intake *intake, struct error *error)
{
    TIME_SCOPE(intake->options.account, ACTIVITY_CRASHES);
    int code = crashes_finish(&intake->crashes, error);
    if (!code)
        code = take_false_alarms(intake, NULL, error);
    return code ? code : chores_finish(&intake->chores, error);
}
