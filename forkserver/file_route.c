#include "forkserver/file_route.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "forkserver/file_point.h"
#include "forkserver/stillness.h"
#include "forkserver/tracee.h"
#include "forkserver/waiting.h"
#include "util/alloc.h"
#include "util/clock.h"

/* As the thread `tid` sees it; the first process may be gone. */
static struct stat input_of(const struct launch *launch, pid_t tid)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/root%s", tid, launch->input_path);
    struct stat status = {0};
    stat(path, &status);
    return status;
}

static const char *how_to_give_input(const struct target *target)
{
    bool named = target->input_file;
    for (const char *const *word = target->argv + 1; *word; word++)
        named |= strstr(*word, "@@") != NULL;
    return named ? "Check that the command works by hand, with a file in place of @@ or at the "
                   "path of -f; drop those if it reads standard input"
                 : "The input was on standard input; if the program takes a file, put @@ where the "
                   "file's name goes";
}

/* `ending` is what tracees_next() gave last. */
static int explain_no_reader(const struct snapshot_search *search, const struct tracees *tracees,
                             int ending, const char *words, struct error *error)
{
    const char *name = search->target->argv[0];
    const char *cure = how_to_give_input(search->target);
    int status = tracees->status;
    AUTO_FREE char *said = *words ? alloc_format(" (it said: %s)", words) : alloc_copy("", 0);
    AUTO_FREE char *wait = waiting_describe(tracees);
    if (ending == -ETIMEDOUT && status < 0)
        return error_set(error, -ENODATA,
                         "%s has not come to its input after %.0f s: %s%s. If its start-up takes "
                         "longer, raise the timeout with -t: it gets that and at least %d s more. "
                         "Otherwise it hangs, and never reads its input. %s",
                         name, (double)(clock_ns() - tracees->begun_ns) / NS_PER_SECOND, wait, said,
                         START_SECONDS, cure);
    AUTO_FREE char *how =
        ending == -ENOMEM ? alloc_format("it passed a limit on memory, disk or processes first")
        : WIFSIGNALED(status)
            ? alloc_format("it crashed first, with SIG%s", sigabbrev_np(WTERMSIG(status)))
            : alloc_format("it exited with status %d", WEXITSTATUS(status));
    return error_set(error, -ENODATA, "%s never reads its input: %s%s. %s", name, how, said, cure);
}

static void take_stop(struct tracees *tracees, const struct tracee_stop *stop,
                      struct readers *readers, uint64_t timeout_ns)
{
    bool had_read = readers->has_read;
    stop->tracee->syscalls = true;
    readers_note(readers, stop);
    if (!readers->has_read && stop->event == TRACEE_EXEC)
        startup_set_deadline(tracees, timeout_ns);
    /* From here on it is only a question of what follows. */
    if (readers->has_read && !had_read) {
        bool alone = readers->all.count == 1;
        tracees->deadline = clock_ns() + (alone ? MIN(timeout_ns, NS_PER_SECOND) : timeout_ns);
    }
}

/* Returns why the watch ended, as stillness_next() does. */
static int watch(struct tracees *tracees, struct tracee_stop stop, struct readers *readers,
                 struct last_words *words, uint64_t timeout_ns)
{
    struct stillness stillness = {timeout_ns, .hasty = true};
    tracees->fates = true;
    int code = 0;
    while (!code) {
        if (stop.tracee)
            take_stop(tracees, &stop, readers, timeout_ns);
        if (stop.event == TRACEE_SYSCALL)
            last_words_note(words, &stop);
        code = readers->has_read ? stillness_next(&stillness, tracees, &stop)
                                 : tracees_next(tracees, &stop);
    }
    return code;
}

static int search_once(struct snapshot_point *point, const struct snapshot_search *search,
                       struct error *error)
{
    struct target quiet = *search->target;
    quiet.show_output = false;
    struct launch launch;
    int code = launch_start(&launch, &quiet, search->sample, error);
    if (code)
        return code;
    struct tracees tracees;
    struct tracee_stop first;
    struct readers readers = {search->sample, input_of(&launch, launch.pid)};
    struct last_words words = {0};
    tracees_begin(&tracees, &launch, search->stop, &first);
    int ending = watch(&tracees, first, &readers, &words, search->timeout_ns);
    *point = (struct snapshot_point){&file_route};
    last_words_format(&words, point->last_words);
    if (ending == -EINTR)
        code = error_set(error, ending, "interrupted");
    else if (!file_point_choose(point, &readers, search->target))
        code = explain_no_reader(search, &tracees, ending, point->last_words, error);
    readers_free(&readers);
    tracees_end(&tracees);
    launch_stop(&launch);
    return code;
}

static int find_point(struct snapshot_point *point, const struct snapshot_search *search,
                      struct error *error)
{
    int code;
    unsigned changes;
    do {
        changes = target_changes(search->target);
        code = search_once(point, search, error);
    } while (target_changes(search->target) != changes);
    return code;
}

static bool takes_input(const struct launch *launch, bool piped, const struct tracee_stop *stop)
{
    if (!readers_names_file(&stop->call))
        return false;
    struct stat input = piped ? tracee_descriptor(stop->tracee->tid, STDIN_FILENO)
                              : input_of(launch, stop->tracee->tid);
    return readers_touches(&input, stop);
}

const struct route file_route = {ROUTE_FILE, launch_start_capturing, find_point, takes_input};
