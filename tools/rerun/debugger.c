#include "tools/rerun/debugger.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "forkserver/tracee.h"
#include "fuzz/crash/hold.h"
#include "fuzz/crash/shell_words.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"

struct invitation {
    pid_t thread;
    bool faults; /* it does so again when it goes on */
};

/* Takes over `command`. */
static void add_command(string_list *words, const char *flag, char *command)
{
    shell_words_add(words, flag);
    array_push(words, command);
}

static _Noreturn void become_gdb(const char *gdb, struct invitation invitation)
{
    pid_t thread = invitation.thread;
    string_list words = {0};
    shell_words_add_all(&words, (const char *[]){"gdb", "-q", NULL});
    add_command(&words, "-iex", alloc_format("set sysroot /proc/%d/root", thread));
    add_command(&words, "-iex", alloc_format("handle SIGSTOP SIGCONT nostop noprint nopass"));
    add_command(&words, "-p", alloc_format("%d", thread));
    array_push(&words, tracee_program(thread));
    if (invitation.faults)
        shell_words_add_all(&words,
                            (const char *[]){"-ex", "set scheduler-locking on", "-ex", "continue",
                                             "-ex", "set scheduler-locking off", NULL});
    execv(gdb, (char *const *)shell_words_terminated(&words));
    struct error error;
    error_system(&error, "cannot start %s", gdb);
    exit(say_error(&error));
}

static _Noreturn void await_child(const char *gdb, pid_t child, int socket)
{
    struct invitation invitation;
    if (TEMP_FAILURE_RETRY(read(socket, &invitation, sizeof invitation)) == sizeof invitation) {
        /* The copy stays open in gdb, so the child sees when that has gone. */
        (void)!dup(socket);
        become_gdb(gdb, invitation);
    }
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
}

int debugger_fork(struct error *error)
{
    AUTO_FREE char *gdb = command_search_path("gdb");
    if (!gdb)
        return error_set(error, -ENOENT, "--gdb needs gdb, which is not on PATH: install it");
    int ends[2];
    fflush(NULL);
    pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
    if (child < 0)
        return error_system(error, "cannot start gdb");
    close(ends[!child ? 0 : 1]);
    if (child)
        await_child(gdb, child, ends[0]);
    return ends[1];
}

int debugger_attach(int parent, const struct crash *crash, const struct crash_setup *setup,
                    struct bytes input, struct error *error)
{
    struct hold hold;
    int code = hold_at_cause(&hold, crash, setup, input, error);
    if (!code) {
        bool faults = moment_is_fault(&crash->moment) && crash->moment.signal.si_signo != SIGTRAP;
        struct invitation invitation = {hold.thread, faults};
        fflush(NULL);
        file_write_all(parent, (struct bytes){(const uint8_t *)&invitation, sizeof invitation});
        TEMP_FAILURE_RETRY(read(parent, &invitation, sizeof invitation));
    }
    hold_release(&hold);
    return code;
}
