#include "forkserver/function_route.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "forkserver/caller/table.h"
#include "forkserver/command.h"
#include "forkserver/diversion.h"
#include "forkserver/file_route.h"
#include "forkserver/harness.h"
#include "forkserver/tracee.h"
#include "util/alloc.h"
#include "util/file.h"

/* A harness whose first call takes this much longer than its second, and this many times as long,
 * sets itself up in that call. Page faults alone cost less. */
#define SET_UP_NS     600000
#define SET_UP_FACTOR 4
#define REHEARSING_NS (2 * NS_PER_SECOND) /* besides the timeout */

static const struct route rehearsing_route;

static enum program_kind kind_of(const struct target *target)
{
    AUTO_FREE char *path = NULL;
    enum program_kind kind = PROGRAM_ORDINARY;
    command_examine(target, &path, &kind, &(struct error){0});
    return kind;
}

bool function_route_takes(const struct target *target)
{
    if (target->entry)
        return true;
    /* For an earlier snapshot, a harness's own main() can read a file. */
    enum program_kind kind = kind_of(target);
    return kind == PROGRAM_LIBRARY ||
           (kind != PROGRAM_ORDINARY && target->snapshot == SNAPSHOT_LATE);
}

static enum diversion_place place_of(const struct target *target, enum program_kind kind)
{
    if (kind == PROGRAM_LIBRARY)
        return DIVERT_IN_HOST;
    bool waits = !target->reach_with || strcmp(target->reach_with, REACH_NOTHING) != 0;
    return waits ? DIVERT_AT_FUNCTION : DIVERT_AT_MAIN;
}

/* With --entry, the program reads the same on its way to the function, whatever the input is. */
static int start_program(struct launch *launch, const struct target *target,
                         enum diversion_place place, struct bytes input, int errors,
                         struct error *error)
{
    AUTO_FREE char *data = NULL;
    struct bytes content = snapshot_sample(target->entry ? (struct bytes){0} : input);
    if (place == DIVERT_AT_FUNCTION && target->reach_with) {
        int code = file_read(target->reach_with, INPUT_LIMIT, &data, &content.size, error);
        if (code)
            return code;
        content.data = (const uint8_t *)data;
    }
    return launch_start_capturing(launch, target, content, errors, error);
}

static int launch_call(struct launch *launch, const struct target *target, struct bytes input,
                       int errors, struct error *error)
{
    *launch = (struct launch){0};
    AUTO_FREE char *path = NULL;
    enum program_kind kind;
    int code = command_examine(target, &path, &kind, error);
    if (code ||
        (code = start_program(launch, target, place_of(target, kind), input, errors, error)))
        return code;
    const struct pin *pin = launch->pins ? pins_find(launch->pins, path) : NULL;
    char *real = pin ? alloc_format("%s", pin->path) : realpath(path, NULL);
    launch->diversion = alloc_zeroed(1, sizeof *launch->diversion);
    *launch->diversion = (struct diversion){
        .pid = launch->pid,
        .pins = launch->pins,
        .entry = target->entry,
        .program = real ?: alloc_format("%s", path),
        .place = place_of(target, kind),
        .flushes = target->show_output || target->flushes,
        .finds_leaks = target->finds_leaks,
        .input = {alloc_copy(input.data, input.size), input.size},
    };
    diversion_begin(launch->diversion);
    return 0;
}

static int launch_rehearsing(struct launch *launch, const struct target *target, struct bytes input,
                             int errors, struct error *error)
{
    int code = launch_call(launch, target, input, errors, error);
    if (!code)
        launch->diversion->rehearsal = REHEARSAL_ONCE;
    return code;
}

static bool takes_input(const struct launch *launch, bool piped, const struct tracee_stop *stop)
{
    (void)launch, (void)piped;
    return stop->call.number == CALLER_SYSCALL && stop->call.argument[2] == CALLER_MARK;
}

static int explain_absence(const struct target *target, const char *said, struct error *error)
{
    const char *name = target->argv[0], *entry = target->entry;
    if (*said && kind_of(target) == PROGRAM_LIBRARY)
        return error_set(error, -ENOENT,
                         "%s did not load%s. Put what it needs on LD_LIBRARY_PATH, or in "
                         "AFL_PRELOAD",
                         name, said);
    if (!entry)
        return error_set(error, -ENOENT,
                         "%s is a library without " HARNESS_FUNCTION ": name one of its functions "
                         "with --entry, or name a program that uses it",
                         name);
    if (strstr(entry, "0x"))
        return error_set(error, -ENOENT,
                         "%s has no code at %s: give --entry the address that 'objdump -d' shows, "
                         "and for a library that it loads, LIBRARY+0xADDRESS",
                         name, entry);
    return error_set(error, -ENOENT,
                     "neither %s nor a library that it loads has a function %s%s. 'nm -D' lists "
                     "the names; in a stripped program, give --entry the address",
                     name, entry, said);
}

/* `ending` is what tracees_next() gave last. */
static int explain_miss(const struct target *target, const struct tracees *tracees, int ending,
                        const char *words, struct error *error)
{
    const struct diversion *diversion = tracees->launch->diversion;
    AUTO_FREE char *said = *words ? alloc_format(" (it said: %s)", words) : alloc_copy("", 0);
    int status = tracees->status;
    if (ending == -EINTR)
        return error_set(error, ending, "interrupted");
    if (diversion->code)
        return error_set(error, diversion->code, "%s", diversion->error.message);
    if (ending == -ETIMEDOUT && status < 0)
        return error_set(error, ending,
                         "%s has not come to the function in time%s. If its start-up takes "
                         "longer, raise the timeout with -t: it gets that and at least %d s more",
                         target->argv[0], said, START_SECONDS);
    if (!diversion->found && !WIFSIGNALED(status))
        return explain_absence(target, said, error);
    AUTO_FREE char *how =
        ending == -ENOMEM     ? alloc_format("passed a limit on memory, disk or processes")
        : WIFSIGNALED(status) ? alloc_format("crashed with SIG%s", sigabbrev_np(WTERMSIG(status)))
                              : alloc_format("exited with status %d", WEXITSTATUS(status));
    return error_set(error, -ENODATA, "%s %s before the function could be called%s",
                     target->argv[0], how, said);
}

/* The programs that a launch has started so far. A tracee's `image` counts them. */
typedef ARRAY(struct started_program {
    char *path;
    pid_t pid;
}) program_list;

static void note_program(program_list *programs, struct tracee *tracee)
{
    tracee->image = programs->count;
    array_push(programs, (struct started_program){tracee_program(tracee->tid), tracee->tid});
}

static void place_point(struct snapshot_point *point, const program_list *programs,
                        const struct tracee *tracee)
{
    if (tracee->image >= programs->count)
        return;
    const struct started_program *own = &programs->items[tracee->image];
    snprintf(point->image, sizeof point->image, "%s", own->path);
    for (const struct started_program *earlier = programs->items; earlier < own; earlier++)
        point->occurrence += strcmp(earlier->path, own->path) == 0;
    point->any_fork = !tracee_is_thread_of(own->pid, tracee->tid);
}

/* `tid` is at the snapshot point. */
static bool has_set_itself_up(pid_t tid)
{
    struct caller_table table = {0};
    tracee_read(tid, CALLER_TABLE, &table, sizeof table);
    return table.first_ns > table.second_ns + SET_UP_NS &&
           table.first_ns > table.second_ns * SET_UP_FACTOR;
}

static int watch(struct snapshot_point *point, const struct snapshot_search *search,
                 const struct launch *launch, struct error *error)
{
    struct tracees tracees;
    struct tracee_stop stop;
    struct last_words words = {0};
    program_list programs = {0};
    int ending = 0;
    tracees_begin(&tracees, launch, search->stop, &stop);
    for (; !ending; ending = tracees_next(&tracees, &stop)) {
        pid_t tid = stop.tracee->tid;
        stop.tracee->syscalls = true;
        if (stop.event == TRACEE_EXEC) {
            note_program(&programs, stop.tracee);
            startup_set_deadline(&tracees, search->timeout_ns);
        } else if (takes_input(launch, false, &stop)) {
            place_point(point, &programs, stop.tracee);
            if (has_set_itself_up(tid))
                point->route = &rehearsing_route;
            break;
        } else {
            last_words_note(&words, &stop);
        }
        if (launch->diversion->done && launch->diversion->rehearsal)
            tracees.deadline =
                MIN(tracees.deadline, clock_ns() + REHEARSING_NS + search->timeout_ns);
    }
    last_words_format(&words, point->last_words);
    int code =
        ending ? explain_miss(search->target, &tracees, ending, point->last_words, error) : 0;
    array_each (program, &programs)
        free(program->path);
    array_free(&programs);
    tracees_end(&tracees);
    return code;
}

static int reach(struct snapshot_point *point, const struct snapshot_search *search,
                 enum rehearsal rehearsal, struct error *error)
{
    struct target quiet = *search->target;
    quiet.show_output = false;
    int code;
    unsigned changes;
    do {
        changes = target_changes(&quiet);
        *point = (struct snapshot_point){quiet.route ? quiet.route : &function_route};
        struct launch launch;
        code = launch_call(&launch, &quiet, search->sample, -1, error);
        if (!code) {
            launch.diversion->rehearsal = rehearsal;
            code = watch(point, search, &launch, error);
        }
        launch_stop(&launch);
    } while (target_changes(&quiet) != changes);
    return code;
}

int function_route_try(const struct snapshot_search *search, struct error *error)
{
    struct snapshot_point point;
    return reach(&point, search, REHEARSAL_NONE, error);
}

static int find_point(struct snapshot_point *point, const struct snapshot_search *search,
                      struct error *error)
{
    const struct target *target = search->target;
    bool is_harness = !target->entry && !target->route;
    int code = reach(point, search, is_harness ? REHEARSAL_TIMED : REHEARSAL_NONE, error);
    if (code && code != -EINTR && is_harness) /* the sample may be to blame */
        code = reach(point, search, REHEARSAL_NONE, error);
    if (!code || code == -EINTR || code == -ETIMEDOUT)
        return code;
    /* Its main() may be another than it seems, and still read the file. */
    bool has_main = is_harness && kind_of(target) != PROGRAM_LIBRARY;
    return has_main ? file_route.find_point(point, search, error) : code;
}

const struct route function_route = {
    .kind = ROUTE_FUNCTION,
    .launch = launch_call,
    .find_point = find_point,
    .takes_input = takes_input,
};

/* For a harness that sets itself up in its first call, the snapshot is taken after that. */
static const struct route rehearsing_route = {
    .kind = ROUTE_FUNCTION,
    .launch = launch_rehearsing,
    .find_point = find_point,
    .takes_input = takes_input,
};

const struct route mutator_route = {
    .kind = ROUTE_MUTATOR,
    .launch = launch_call,
    .find_point = find_point,
    .takes_input = takes_input,
};
