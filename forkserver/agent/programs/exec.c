#include "forkserver/agent/programs/exec.h"

#include <unistd.h>

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/base/identity.h"
#include "forkserver/agent/files/descriptors.h"
#include "forkserver/agent/programs/environment.h"
#include "forkserver/agent/programs/executable.h"
#include "forkserver/agent/programs/stub.h"
#include "forkserver/agent/tasks/signals.h"

/* As in the kernel. */
#define SCRIPT_LINE_LIMIT 256
#define SCRIPT_DEPTH      4

#define SCRIPT_ARGUMENT_LIMIT 8192

/* A program and its arguments, once the `#!` lines that lead to it have been followed. */
struct command {
    int directory;
    long path;
    const long *arguments;
    int program, interpreter;
    char lines[SCRIPT_DEPTH][SCRIPT_LINE_LIMIT];
};

/* Filled from the end. A child of vfork can leave nothing behind in it. */
static long script_arguments[SCRIPT_ARGUMENT_LIMIT] PLACED(large);

/* Returns a descriptor that outlives exec, or -errno. */
static int open_executable(int directory, long path)
{
    char real[IDENTITY_PATH_SIZE];
    if (sys_is_empty(path))
        sys_descriptor_path((char *)(path = (long)real), directory);
    else
        identity_real_path(&path, real);
    long result = sys(SYS_faccessat, directory, path, X_OK);
    long fd = result ? result : sys(SYS_openat, directory, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return (int)fd;
    result = sys(SYS_fcntl, fd, F_DUPFD, SYS_FIRST_HIDDEN);
    sys(SYS_close, fd);
    return (int)result;
}

/* Put the target's arguments at the end of `script_arguments`, unless they are there. */
static long *own_arguments(const long *given)
{
    long *end = script_arguments + SCRIPT_ARGUMENT_LIMIT - 1;
    if (given >= script_arguments && given <= end)
        return (long *)given;
    size_t count = 0;
    for (long word = 1; given && word; count += word != 0)
        if (sys_copy(&word, given + count, sizeof word) ||
            count + 3 * SCRIPT_DEPTH >= SCRIPT_ARGUMENT_LIMIT)
            return NULL;
    if (count)
        memcpy(end - count, given, count * sizeof *given);
    return end - count;
}

static bool is_blank(char letter)
{
    return letter == ' ' || letter == '\t';
}

/* End `line` at its first newline, without the blanks before that. */
static void trim(char *line)
{
    char *end = line;
    while (*end && *end != '\n')
        end++;
    while (end > line && is_blank(end[-1]))
        end--;
    *end = '\0';
}

/* `line` follows the "#!" of the command's file: make the command that of its interpreter. */
static bool follow_script(struct command *command, char *line)
{
    long *arguments = own_arguments(command->arguments);
    if (!arguments || command->directory != AT_FDCWD)
        return false;
    trim(line);
    while (is_blank(*line))
        line++;
    char *option = line;
    while (*option && !is_blank(*option))
        option++;
    while (is_blank(*option))
        *option++ = '\0';

    arguments += *arguments != 0;
    *--arguments = command->path;
    if (*option)
        *--arguments = (long)option;
    *--arguments = command->path = (long)line;
    command->arguments = arguments;
    return *line;
}

static long open_interpreter(struct command *command)
{
    struct executable executable;
    char path[PATH_LIMIT];
    if (!executable_read(&executable, command->program) ||
        !executable_interpreter(&executable, path, sizeof path))
        return NO_ANSWER;
    if (!path[0])
        return 0;
    command->interpreter = open_executable(AT_FDCWD, (long)path);
    return executable_read(&executable, command->interpreter) ? 0 : NO_ANSWER;
}

/* Returns 0, -ENOENT, or NO_ANSWER if only the kernel can say what comes of it. */
static long open_command(struct command *command)
{
    for (size_t depth = 0; depth < SCRIPT_DEPTH; depth++) {
        command->program = open_executable(command->directory, command->path);
        if (command->program < 0)
            return command->program == -ENOENT ? -ENOENT : NO_ANSWER;
        char *line = command->lines[depth];
        long size = sys(SYS_pread64, command->program, line, SCRIPT_LINE_LIMIT - 1, 0);
        line[MAX(size, 0)] = '\0';
        if (!sys_after(line, "#!"))
            return open_interpreter(command);
        if (!follow_script(command, line + 2))
            return NO_ANSWER;
        sys(SYS_close, command->program);
        command->program = -1;
    }
    return NO_ANSWER;
}

static long run_stub(const struct command *command, long name, long environment)
{
    struct handover *handover = &thread_self()->member->handover;
    *handover = (struct handover){command->program, command->interpreter, !thread_is_worker(),
                                  turn_self()->mask, signals_ignored()};
    sys_copy(handover->name, (void *)name, sizeof handover->name - 1);
    signals_block();
    chance_trap_ticks(false);
    long result = agent_forward(&(struct call){
        SYS_execveat,
        {stub_descriptor(), (long)"", (long)command->arguments, environment, AT_EMPTY_PATH}});
    chance_trap_ticks(true);
    signals_apply_mask();
    return result == -E2BIG || result == SYSCALL_RESTART ? result : NO_ANSWER;
}

static long run_stranger(const struct call *call)
{
    __atomic_add_fetch(&FAMILY->strangers, 1, __ATOMIC_SEQ_CST);
    chance_trap_ticks(false);
    long result = agent_forward(call);
    chance_trap_ticks(true);
    __atomic_sub_fetch(&FAMILY->strangers, 1, __ATOMIC_SEQ_CST);
    return result;
}

long exec_program(const struct call *call)
{
    bool from_directory = call->number == SYS_execveat;
    const long *argument = call->argument + from_directory;
    bool takes_descriptor = from_directory && argument[3] & AT_EMPTY_PATH;
    struct command command = {from_directory ? (int)call->argument[0] : AT_FDCWD, argument[0],
                              (const long *)argument[1], -1, -1};
    descriptors_make_real();
    bool is_usual = takes_descriptor || !sys_is_empty(command.path);
    long result = is_usual && stub_can_start() ? open_command(&command) : NO_ANSWER;
    if (result == 0)
        result = run_stub(&command, argument[0], environment_with_preload(argument[2]));
    sys(SYS_close, command.program);
    sys(SYS_close, command.interpreter);
    return result == NO_ANSWER ? run_stranger(call) : result;
}
