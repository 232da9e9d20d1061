#include "tools/jobs/jobs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include "fuzz/run/cpu.h"
#include "tools/runner/stop.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/table.h"

#define POLL_MS     100
#define PROGRESS_NS (100 * NS_PER_MS)

/* Run a campaign that keeps to the build which it begins with. */
static int run_campaign(struct campaign_options options, enum campaign_ending *ending,
                        struct error *error)
{
    struct build build = {.pins.notes = options.notes};
    struct target target = *options.target;
    target.build = &build;
    target.notes = options.notes;
    options.target = &target;
    int code = campaign_run(&options, ending, error);
    pins_free(&build.pins);
    free(build.program);
    return code;
}

struct alone {
    struct display *display;
    struct jobs_result *result;
};

static void show_progress(void *context, const char *label, uint64_t done, uint64_t total)
{
    display_progress(((struct alone *)context)->display, label, done, total);
}

static void show_stats(void *context, const struct stats *stats)
{
    const struct alone *alone = context;
    alone->result->fuzzed = true;
    display_update(alone->display, stats, 1);
}

/* From a child to its parent. All children write to one pipe, which keeps each of these whole. */
struct message {
    enum {
        MESSAGE_NOTE,
        MESSAGE_PROGRESS,
        MESSAGE_STATS,
        MESSAGE_END,
    } kind;
    size_t job;
    const char *label; /* a literal, so its address holds in the parent too */
    uint64_t done, total;
    int code;
    enum campaign_ending ending;
    union {
        struct error text;
        struct stats stats;
    };
};
_Static_assert(sizeof(struct message) <= PIPE_BUF, "longer writes can be interleaved");

struct child {
    size_t job;
    int pipe;
    uint64_t progress_due_ns;
};

static void send_message(const struct child *child, struct message *message)
{
    message->job = child->job;
    file_write_all(child->pipe, (struct bytes){(const uint8_t *)message, sizeof *message});
}

static void send_note(void *context, const char *line)
{
    struct message message = {MESSAGE_NOTE};
    error_set(&message.text, 0, "%s", line);
    send_message(context, &message);
}

static void send_progress(void *context, const char *label, uint64_t done, uint64_t total)
{
    struct child *child = context;
    uint64_t now = clock_ns();
    if (child->job || now < child->progress_due_ns)
        return;
    child->progress_due_ns = now + PROGRESS_NS;
    send_message(child,
                 &(struct message){MESSAGE_PROGRESS, .label = label, .done = done, .total = total});
}

static void send_stats(void *context, const struct stats *stats)
{
    send_message(context, &(struct message){MESSAGE_STATS, .stats = *stats});
}

static _Noreturn void be_child(struct job *job, struct child child, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    job->options.notes = (struct notes){send_note, &child};
    job->options.observer = (struct campaign_observer){send_progress, send_stats, &child};
    struct message end = {MESSAGE_END};
    end.code = run_campaign(job->options, &end.ending, &end.text);
    send_message(&child, &end);
    _exit(0);
}

struct parent {
    struct display *display;
    struct job *jobs;
    size_t count, alive;
    pid_t *pids;               /* 0 once reaped */
    ARRAY(struct stats) stats; /* of the jobs that have sent any */
    struct table notes;        /* hashes: most notes come from every job */
    bool stopping;
    int code;
    struct error *error;
    struct jobs_result *result;
};

static void stop_children(struct parent *parent)
{
    for (size_t i = 0; !parent->stopping && i < parent->count; i++)
        if (parent->pids[i])
            kill(parent->pids[i], SIGTERM);
    parent->stopping = true;
}

static void fail(struct parent *parent, int code, const struct error *error)
{
    if (!parent->code) {
        parent->code = code;
        *parent->error = *error;
    }
    stop_children(parent);
}

static void take_stats(struct parent *parent, const struct stats *stats)
{
    parent->result->fuzzed = true;
    array_each (known, &parent->stats)
        if (strcmp(known->name, stats->name) == 0) {
            *known = *stats;
            return;
        }
    array_push(&parent->stats, *stats);
}

static void take_message(struct parent *parent, const struct message *message)
{
    const char *text = message->text.message;
    struct notes notes = display_notes(parent->display);
    switch (message->kind) {
    case MESSAGE_NOTE:
        if (!(*table_slot(&parent->notes, XXH3_64bits(text, strlen(text))))++)
            notes_say(&notes, "%s", text);
        break;
    case MESSAGE_PROGRESS:
        if (!parent->stats.count)
            display_progress(parent->display, message->label, message->done, message->total);
        break;
    case MESSAGE_STATS:
        take_stats(parent, &message->stats);
        break;
    case MESSAGE_END:
        if (message->code)
            fail(parent, message->code, &message->text);
        if (!parent->stopping)
            parent->result->ending = message->ending;
        if (message->ending == ENDING_CRASH)
            stop_children(parent);
        break;
    }
}

static void reap(struct parent *parent)
{
    for (size_t i = 0; i < parent->count; i++) {
        int status;
        if (!parent->pids[i] || waitpid(parent->pids[i], &status, WNOHANG) <= 0)
            continue;
        parent->pids[i] = 0;
        parent->alive--;
        if (!WIFSIGNALED(status))
            continue;
        struct error error;
        error_set(&error, 0, "the instance %s was ended by a signal (%s); the same command resumes",
                  parent->jobs[i].name, strsignal(WTERMSIG(status)));
        fail(parent, -ECHILD, &error);
    }
}

static void supervise(struct parent *parent, int pipe, const volatile sig_atomic_t *stop)
{
    while (parent->alive) {
        poll(&(struct pollfd){pipe, POLLIN}, 1, POLL_MS);
        if (*stop)
            stop_children(parent);
        /* In this order, so that the last words of the last child are read. */
        reap(parent);
        for (struct message message; read(pipe, &message, sizeof message) == sizeof message;)
            take_message(parent, &message);
        display_update(parent->display, parent->stats.items, parent->stats.count);
    }
}

/* The child inherits its CPU, and the claim on it. */
static int start_child(struct parent *parent, struct child child, cpu_set_t *cpus,
                       struct error *error)
{
    struct job *job = &parent->jobs[child.job];
    AUTO_CLOSE int claim = -1;
    int code = cpu_take(cpus, job->cpu, &claim, error);
    if (code)
        return code;
    pid_t self = getpid(), pid = fork();
    if (pid == 0)
        be_child(job, child, self);
    if (pid < 0)
        return error_system(error, "cannot start the instances");
    parent->pids[child.job] = pid;
    parent->alive++;
    return 0;
}

static int run_children(struct parent *parent, const volatile sig_atomic_t *stop)
{
    int ends[2];
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) || pipe2(ends, O_CLOEXEC))
        return error_system(parent->error, "cannot start the instances");
    AUTO_CLOSE int reading = ends[0];
    AUTO_CLOSE int writing = ends[1];
    fcntl(reading, F_SETFL, O_NONBLOCK);
    signal(SIGCHLD, SIG_DFL); /* if we inherited SIG_IGN, there would be nothing to wait for */
    fflush(NULL);
    cpu_set_t left = allowed;
    for (size_t i = 0; i < parent->count && !parent->code; i++) {
        struct error error;
        int code = start_child(parent, (struct child){i, writing}, &left, &error);
        if (code)
            fail(parent, code, &error);
    }
    sched_setaffinity(0, sizeof allowed, &allowed);
    supervise(parent, reading, stop);
    return parent->code;
}

int jobs_run(struct job *jobs, size_t count, struct display *display, struct jobs_result *result,
             struct error *error)
{
    *result = (struct jobs_result){0};
    volatile sig_atomic_t *stop = stop_on_signals();
    for (size_t i = 0; i < count; i++)
        jobs[i].options.stop = stop;
    if (count == 1) {
        struct alone alone = {display, result};
        jobs->options.notes = display_notes(display);
        jobs->options.observer = (struct campaign_observer){show_progress, show_stats, &alone};
        AUTO_CLOSE int claim = -1;
        int code = cpu_bind(jobs->cpu, &claim, error);
        return code ? code : run_campaign(jobs->options, &result->ending, error);
    }
    AUTO_FREE pid_t *pids = alloc_zeroed(count, sizeof *pids);
    struct parent parent = {display, jobs, count, .pids = pids, .error = error, .result = result};
    int code = run_children(&parent, stop);
    array_free(&parent.stats);
    table_free(&parent.notes);
    return code;
}
