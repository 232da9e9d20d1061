#include "fuzz/crash/review.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>

#include "fuzz/crash/crash_group.h"
#include "fuzz/crash/crash_report.h"
#include "fuzz/crash/frame_report.h"
#include "fuzz/crash/likeness.h"
#include "fuzz/crash/obstacle.h"
#include "fuzz/crash/retest.h"
#include "fuzz/store/instances.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"

/* For a bug's input, which may be slower than any seed. */
#define SLOWDOWN         4
#define LEAST_TIMEOUT_NS (5 * NS_PER_SECOND)

/* One bug under review. */
struct hearing {
    const struct review *review;
    struct known_bugs *known;
    struct bug *bug;
    struct invocation invocation; /* the bug's own, on the present build */
    struct crash_setup setup;
    uint64_t build;
};

static void announce(const struct hearing *hearing, const char *news)
{
    const struct bug *bug = hearing->bug;
    notes_say(hearing->review->notes, "%s%016" PRIx64 " (%s in %s) %s",
              bug->outcome == OUTCOME_CRASH ? "bug " : "", bug->signature, bug->kind, bug->place,
              news);
}

/* A bug that is fixed stays so. */
static int leave_undecided(const struct hearing *hearing, const char *reason, struct error *error)
{
    struct bug *bug = hearing->bug;
    if (bug->fixed)
        return 0;
    AUTO_FREE char *news = alloc_format("stays open: %s", reason);
    announce(hearing, news);
    json_object_set_new(bug->report, "now", report_printable(alloc_format("%s", reason)));
    return bug_rewrite(bug, error);
}

static int mark_fixed(const struct hearing *hearing, unsigned runs, struct error *error)
{
    struct bug *bug = hearing->bug;
    AUTO_FREE char *news = alloc_format("is fixed: its input ended normally in %u runs", runs);
    if (!bug->fixed) {
        announce(hearing, news);
        bug->fixed = time(NULL);
    }
    bug->build = hearing->build;
    bug->unproven = false;
    json_object_del(bug->report, "now");
    return bug_rewrite(bug, error);
}

static int judge_failure(const struct hearing *hearing, const struct retest *retest,
                         struct bytes input, struct error *error)
{
    struct bug *bug = hearing->bug;
    const struct crash *crash = retest->crash;
    json_auto_t *report = crash_report(crash, &hearing->setup, "input");
    if (crash_has_cause(crash) && !known_bugs_find(hearing->known, crash) &&
        likeness_allows(bug->report, report, crash)) {
        if (bug->fixed)
            announce(hearing, "has come back");
        if (retest->runs > 1)
            bug->steadiness = STEADINESS_FLAKY;
        return known_bugs_save(hearing->known, bug, crash, &hearing->setup, input, error);
    }
    bug->fails_otherwise = crash->result.outcome == OUTCOME_CRASH;
    AUTO_FREE char *reason =
        crash_has_cause(crash)
            ? alloc_format("its input now shows %s in %s", crash->kind,
                           crash_report_string(report, "place"))
            : alloc_format("on its input, the target %s", crash_report_string(report, "plain"));
    return leave_undecided(hearing, reason, error);
}

static int judge_exit(const struct hearing *hearing, const struct retest *retest,
                      struct error *error)
{
    AUTO_FREE char *obstacle = NULL;
    int code = obstacle_find(&obstacle, hearing->known, hearing->bug, &hearing->setup,
                             retest->crash, hearing->review->sample, error);
    if (code)
        return code;
    const char *reason = retest->doubt ?: obstacle;
    if (!reason && hearing->build == hearing->bug->build)
        reason = "it did not show, but the target has not changed";
    return reason ? leave_undecided(hearing, reason, error)
                  : mark_fixed(hearing, retest->runs, error);
}

static int hear(const struct hearing *hearing, struct error *error)
{
    struct bytes input = {0};
    struct retest retest = {0};
    int code = bug_read_input(hearing->bug, &input, error);
    if (!code)
        code = retest_run(&retest, hearing->bug, &hearing->setup, input, error);
    if (!code && retest.crash->result.outcome == OUTCOME_EXIT) {
        code = judge_exit(hearing, &retest, error);
    } else if (!code) {
        code = judge_failure(hearing, &retest, input, error);
    } else if (code != -EINTR) {
        struct error cause = *error;
        code = leave_undecided(hearing, cause.message, error);
    }
    crash_free(retest.crash);
    free((void *)input.data);
    return code;
}

static void choose_setup(struct hearing *hearing)
{
    const struct target *present = hearing->known->setup.target;
    struct invocation *invocation = &hearing->invocation;
    struct crash_setup *setup = &hearing->setup;
    *setup = known_bugs_setup(hearing->known, hearing->bug);
    invocation_take_program(invocation, present);
    if (!invocation_matches(invocation, present)) {
        setup->target = &invocation->target;
        setup->point = NULL;
    }
    setup->checks |= hearing->bug->check;
    uint64_t hang_ns = hearing->review->hang_ns;
    if (hearing->bug->outcome == OUTCOME_TIMEOUT)
        setup->timeout_ns = invocation->timeout_ns ?: hang_ns;
    else
        setup->timeout_ns = MAX(MAX(hang_ns * SLOWDOWN, LEAST_TIMEOUT_NS), invocation->timeout_ns);
}

/* Why the present command cannot stand in for the bug's; or NULL. */
static const char *find_mismatch(const struct invocation *own, const struct target *present)
{
    if (strcmp(basename(own->target.argv[0]), basename(present->argv[0])) != 0)
        return "it was found in another program";
    if (!invocation_has_route_of(own, present))
        return "its input reached the target in another way";
    if (own->target.unconfined && !present->unconfined)
        return "it was found with --no-sandbox, which this session does not allow";
    return NULL;
}

/* The target is as it was, so what the input shows is the bug, whatever that is now taken for.
 * Several stored bugs may turn out to be one; they all stay. */
static int regroup(struct hearing *hearing, struct error *error)
{
    struct bug *bug = hearing->bug;
    struct bytes input;
    if (bug_read_input(bug, &input, &(struct error){0}))
        return 0;
    choose_setup(hearing);
    struct retest retest;
    int code = retest_run(&retest, bug, &hearing->setup, input, error);
    if (!code && retest.crash->result.outcome == OUTCOME_CRASH) {
        uint64_t before = bug->current_signature;
        bug->current_signature = retest.crash->signature;
        bug_add_signature(bug, before);
        bug_add_signature(bug, retest.crash->alias);
    }
    crash_free(retest.crash);
    free((void *)input.data);
    if (code)
        return code == -EINTR ? code : 0;
    bug->rules = GROUPING_RULES;
    return bug_update(bug, error);
}

/* Returns 1 if its target has changed. */
static int review_bug(struct hearing *hearing, bool is_own, struct error *error)
{
    struct bug *bug = hearing->bug;
    const struct target *present = hearing->known->setup.target;
    bool readable = invocation_parse(&hearing->invocation, bug->command);
    const char *const *argv = readable ? hearing->invocation.target.argv : present->argv;
    /* The instance beside this one may fuzz another build, such as one with a sanitizer. */
    if (!is_own && (!readable || strcmp(argv[0], present->argv[0]) != 0))
        return 0;
    hearing->build = build_stamp_of(hearing->known->stamp, bug->report, argv);
    if (hearing->build == bug->build && bug->current_signature) {
        bug->unproven = false;
        bool is_stale = bug->rules != GROUPING_RULES && bug->outcome == OUTCOME_CRASH &&
                        !bug->fixed && hearing->known->setup.checks && readable &&
                        !find_mismatch(&hearing->invocation, present);
        int code = is_stale ? regroup(hearing, error) : 0;
        if (code)
            return code;
        bool has_changed_back = json_object_del(bug->report, "now") == 0;
        return has_changed_back || (is_own && bug->outdated) ? bug_rewrite(bug, error) : 0;
    }
    const char *mismatch =
        readable ? find_mismatch(&hearing->invocation, present) : "its command cannot be read";
    if (mismatch)
        return leave_undecided(hearing, mismatch, error);
    choose_setup(hearing);
    int code = hear(hearing, error);
    return code ? code : 1;
}

static int review_all(const struct review *review, struct known_bugs *known, bool is_own,
                      struct error *error)
{
    array_each (bug, &known->list)
        bug->unproven = true;
    bool changed = false;
    array_each (bug, &known->list) {
        review->observer->progress(review->observer->context, "Checking the stored bugs",
                                   (uint64_t)(bug - known->list.items), known->list.count);
        struct hearing hearing = {review, known, bug};
        int code = review_bug(&hearing, is_own, error);
        invocation_free(&hearing.invocation);
        if (code < 0)
            return code;
        changed |= code;
    }
    return changed;
}

/* Instances that start together would all review each other's. The lock only saves that time, so it
 * does not matter where a file system has none. Returns whether another has it. */
static bool is_locked(const struct known_bugs *known, int how, int *lock)
{
    AUTO_FREE char *path = alloc_format("%s/%s", known->directory, known->folder);
    *lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return flock(*lock, how) && errno == EWOULDBLOCK;
}

int review_own(const struct review *review, struct known_bugs *known, struct error *error)
{
    AUTO_CLOSE int lock = -1;
    is_locked(known, LOCK_EX, &lock);
    known_bugs_open(known);
    return review_all(review, known, true, error);
}

/* What cannot be written there is that instance's concern. */
static int review_other(const struct review *review, const struct known_bugs *own,
                        const char *directory, struct error *error)
{
    struct known_bugs known = {own->setup, own->stamp, directory, own->folder};
    AUTO_CLOSE int lock = -1;
    if (is_locked(&known, LOCK_EX | LOCK_NB, &lock))
        return 0;
    known_bugs_open(&known);
    int code = review_all(review, &known, false, error);
    known_bugs_close(&known);
    return code == -EINTR ? code : 0;
}

int review_others(const struct review *review, const struct known_bugs *own, struct error *error)
{
    const char *name = basename(own->directory);
    AUTO_FREE char *root = alloc_copy(own->directory, (size_t)(name - own->directory));
    instance_list instances = {0};
    if (instances_read(&instances, root, &(struct error){0}))
        return 0;
    int code = 0;
    array_each (instance, &instances) {
        bool is_own = strcmp(basename(instance->directory), name) == 0;
        if (!code && !is_own && !instance->stats.running)
            code = review_other(review, own, instance->directory, error);
    }
    instances_free(&instances);
    return code;
}
