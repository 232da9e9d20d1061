/* Single-steps a program from its snapshot point and lists each branch that could be an edge.
 * It shares no code with the product, not even the instruction decoder.
 *
 *     stepper LOG INPUT PROGRAM [ARGUMENT]...
 *
 * INPUT is the path that the program is given, or - for standard input. A line of LOG has, split by
 * tabs: the branch's file and offset, the destination's, and for `jmp *slot(%rip)` the distance
 * from the branch to the slot (otherwise 0). The exit status is the program's, as in a shell. */
#include <err.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FAILURE = 125,
    TASK_LIMIT = 256,
    REGION_LIMIT = 512,
};

struct instruction {
    uint64_t address;
    int64_t slot;
    bool is_branch, is_syscall;
};

/* A thread, and the instruction that it was last told to run. */
struct task {
    pid_t id;
    struct instruction next;
    uint64_t stack;
};

struct region {
    uint64_t start, end, offset;
    char path[PATH_MAX];
};

struct stepper {
    FILE *log;
    struct task tasks[TASK_LIMIT];
    size_t task_count;
    struct region regions[REGION_LIMIT]; /* the executable file mappings of `regions_owner` */
    size_t region_count;
    pid_t regions_owner;
};

static void peek(pid_t id, uint64_t address, void *out, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(long)) {
        long word = ptrace(PTRACE_PEEKDATA, id, address + done, 0);
        memcpy((char *)out + done, &word, sizeof word);
    }
}

static struct instruction classify(pid_t id, uint64_t address)
{
    static const uint8_t prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3};
    uint8_t code[24];
    peek(id, address, code, sizeof code);
    const uint8_t *op = code;
    while (op < code + 14 && ((*op & 0xf0) == 0x40 || memchr(prefixes, *op, sizeof prefixes)))
        op++;

    bool conditional = (op[0] & 0xf0) == 0x70 || (op[0] & 0xfc) == 0xe0 ||
                       (op[0] == 0x0f && (op[1] & 0xf0) == 0x80);
    int extension = op[1] >> 3 & 7;
    bool indirect = op[0] == 0xff && (extension == 2 || extension == 4);
    struct instruction found = {address, 0, conditional || indirect, op[0] == 0x0f && op[1] == 5};
    if (op[0] == 0xff && op[1] == 0x25) {
        int32_t displacement;
        memcpy(&displacement, op + 2, sizeof displacement);
        found.slot = op + 6 - code + displacement;
    }
    return found;
}

static void read_regions(struct stepper *stepper, pid_t id)
{
    char line[PATH_MAX + 128];
    snprintf(line, sizeof line, "/proc/%d/maps", id);
    FILE *maps = fopen(line, "r");
    if (!maps)
        err(FAILURE, "%s", line);
    stepper->region_count = 0;
    stepper->regions_owner = id;
    while (fgets(line, sizeof line, maps)) {
        if (stepper->region_count == REGION_LIMIT)
            errx(FAILURE, "too many mappings");
        struct region *region = &stepper->regions[stepper->region_count];
        char access[5];
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %4095[^\n]",
                   &region->start, &region->end, access, &region->offset, region->path) == 5 &&
            access[2] == 'x' && region->path[0] == '/')
            stepper->region_count++;
    }
    fclose(maps);
}

static const struct region *find_region(const struct stepper *stepper, uint64_t address)
{
    for (size_t i = 0; i < stepper->region_count; i++)
        if (stepper->regions[i].start <= address && address < stepper->regions[i].end)
            return &stepper->regions[i];
    return NULL;
}

static void log_branch(struct stepper *stepper, const struct task *task, uint64_t destination)
{
    if (stepper->regions_owner != task->id)
        read_regions(stepper, task->id);
    const struct region *from = find_region(stepper, task->next.address);
    const struct region *to = find_region(stepper, destination);
    if (from && to)
        fprintf(stepper->log, "%s\t%" PRIu64 "\t%s\t%" PRIu64 "\t%" PRId64 "\n", from->path,
                task->next.address - from->start + from->offset, to->path,
                destination - to->start + to->offset, task->next.slot);
}

static bool is_snapshot_point(pid_t id, const struct user_regs_struct *call, const char *input)
{
    long number = (long)call->orig_rax;
    uint64_t flags = call->rdi;
    if (number == SYS_clone3)
        peek(id, call->rdi, &flags, sizeof flags);
    if (number == SYS_clone || number == SYS_clone3)
        return flags & CLONE_THREAD;
    if (strcmp(input, "-") == 0)
        return call->rdi == 0 && (number == SYS_read || number == SYS_fstat ||
                                  number == SYS_newfstatat || number == SYS_lseek);
    char first[PATH_MAX], second[PATH_MAX];
    size_t size = strlen(input) + 1;
    peek(id, call->rdi, first, size);
    peek(id, call->rsi, second, size);
    return memcmp(first, input, size) == 0 || memcmp(second, input, size) == 0;
}

/* Returns with the program stopped on its way into the system call of the snapshot point. */
static pid_t start(const char *input, char **argv)
{
    pid_t id = fork();
    if (id == 0) {
        personality(ADDR_NO_RANDOMIZE);
        setenv("LD_BIND_NOW", "1", 1);
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execvp(argv[0], argv);
        err(FAILURE, "%s", argv[0]);
    }
    struct user_regs_struct registers;
    int status;
    waitpid(id, &status, 0);
    do {
        ptrace(PTRACE_SYSCALL, id, 0, 0);
        if (waitpid(id, &status, 0) < 0 || !WIFSTOPPED(status))
            errx(FAILURE, "%s ended before it touched its input", argv[0]);
        ptrace(PTRACE_GETREGS, id, 0, &registers);
    } while (!is_snapshot_point(id, &registers, input));
    ptrace(PTRACE_SETOPTIONS, id, 0,
           PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
               PTRACE_O_TRACEEXEC);
    return id;
}

static struct task *find_task(struct stepper *stepper, pid_t id)
{
    for (size_t i = 0; i < stepper->task_count; i++)
        if (stepper->tasks[i].id == id)
            return &stepper->tasks[i];
    if (stepper->task_count == TASK_LIMIT)
        errx(FAILURE, "too many threads");
    stepper->tasks[stepper->task_count].id = id;
    return &stepper->tasks[stepper->task_count++];
}

/* The signal that this stop holds for the program, or 0 if the stop is the stepper's own. */
static int own_signal(pid_t id, int status)
{
    siginfo_t info;
    if (WSTOPSIG(status) != SIGTRAP)
        return WSTOPSIG(status) == SIGSTOP ? 0 : WSTOPSIG(status);
    ptrace(PTRACE_GETSIGINFO, id, 0, &info);
    return info.si_code == SI_KERNEL || info.si_code <= 0 ? SIGTRAP : 0;
}

static void step(struct stepper *stepper, pid_t id, int status)
{
    struct task *task = find_task(stepper, id);
    struct user_regs_struct registers;
    ptrace(PTRACE_GETREGS, id, 0, &registers);
    int signal = own_signal(id, status);

    /* A signal stop comes before the instruction has run, and so does the step into a handler,
     * which shows in a stack pointer that has moved by more than a call moves it. */
    bool ran = WSTOPSIG(status) == SIGTRAP && !signal && task->stack - registers.rsp <= 8;
    if (task->next.is_syscall)
        stepper->regions_owner = 0;
    if (ran && task->next.is_branch)
        log_branch(stepper, task, registers.rip);

    /* At a fork event, the system call has yet to finish. */
    task->next = status >> 16 ? (struct instruction){0} : classify(id, registers.rip);
    task->stack = registers.rsp;
    ptrace(PTRACE_SINGLESTEP, id, 0, signal);
}

/* A step is several times cheaper when both sides share a CPU. */
static void stay_on_this_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

int main(int argc, char **argv)
{
    static struct stepper stepper;
    if (argc < 4 || !(stepper.log = fopen(argv[1], "we")))
        errx(FAILURE, "usage: stepper LOG INPUT PROGRAM [ARGUMENT]...");
    stay_on_this_cpu();
    pid_t first = start(argv[2], argv + 3);
    ptrace(PTRACE_SINGLESTEP, first, 0, 0);
    for (;;) {
        int status;
        pid_t id = waitpid(-1, &status, __WALL);
        if (id < 0)
            err(FAILURE, "waitpid");
        if (WIFSTOPPED(status) && status >> 16 == PTRACE_EVENT_EXEC)
            ptrace(PTRACE_DETACH, id, 0, 0);
        else if (WIFSTOPPED(status))
            step(&stepper, id, status);
        else if (id == first)
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
}
