#include "forkserver/snapshot_process.h"

#include <asm/hwcap2.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "forkserver/inject.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"

#define AGENT_START_LIMIT (60 * NS_PER_SECOND)

static struct snapshot_search search_of(const struct executor_options *options,
                                        const struct target *target)
{
    return (struct snapshot_search){target, options->sample, options->timeout_ns, options->stop};
}

int original_open(struct original *original, const struct executor_options *options,
                  struct error *error)
{
    *original = (struct original){.channel_file = -1, .memory = -1, .pidfd = -1};
    struct snapshot_search search = search_of(options, options->target);
    return snapshot_find(&original->point, &search, error);
}

void original_stop(struct original *original)
{
    launch_stop(&original->launch);
    file_cleanup(&original->pidfd);
    original->pidfd = -1;
    original->alive = false;
}

void original_close(struct original *original)
{
    original_stop(original);
    if (original->channel)
        munmap(original->channel, sizeof *original->channel);
    file_cleanup(&original->channel_file);
    file_cleanup(&original->memory);
    layout_free(&original->layout);
}

bool original_has_died(const struct original *original)
{
    return poll(&(struct pollfd){original->pidfd, POLLIN}, 1, 0) > 0;
}

static char *read_task_file(pid_t pid, const char *name)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/task/%d/%s", pid, pid, name);
    char *text;
    return file_read(path, MIB, &text, NULL, &(struct error){0}) ? alloc_copy("", 0) : text;
}

bool original_worker_is_busy(const struct original *original, uint64_t *cpu_ns)
{
    const struct reports *reports = &original->channel->reports;
    AUTO_FREE char *children = read_task_file(original->pid, "children");
    pid_t worker = (pid_t)strtol(children, NULL, 10);
    clockid_t clock;
    struct timespec used;
    if (!worker || clock_getcpuclockid(worker, &clock) || clock_gettime(clock, &used))
        return false;
    uint64_t total = (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
    *cpu_ns = total - MIN(total, LOAD(reports->cpu_before));
    AUTO_FREE char *status = read_task_file(worker, "status");
    return strstr(status, "\nState:\tR") || LOAD(reports->request);
}

static void wake(uint32_t *futex, uint32_t value)
{
    STORE(*futex, value);
    syscall(SYS_futex, futex, FUTEX_WAKE, INT_MAX);
}

void original_give_ticket(const struct original *original)
{
    uint32_t *ticket = &original->channel->orders.ticket;
    wake(ticket, *ticket + 1);
}

void original_answer(const struct original *original, enum request answer)
{
    wake(&original->channel->reports.request, answer);
}

void original_await_event(const struct original *original, uint32_t event, uint64_t ns)
{
    struct timespec limit = clock_timespec(ns);
    syscall(SYS_futex, &original->channel->reports.event, FUTEX_WAIT, event, &limit);
}

void original_stop_run(const struct original *original, uint32_t serial, enum outcome outcome,
                       int status)
{
    struct orders *orders = &original->channel->orders;
    orders->stop_outcome = outcome;
    orders->stop_status = status;
    STORE(orders->stop_run, serial);
    syscall(SYS_pidfd_send_signal, original->pidfd, CHANNEL_SIGNAL, NULL, 0);
}

/* Copy what the present channel holds between two offsets to `file`, leaving holes as they are. */
static int carry_over(const struct original *original, int file, off_t start, off_t end)
{
    while ((start = lseek(original->channel_file, start, SEEK_DATA)) >= 0 && start < end) {
        off_t hole = MIN(lseek(original->channel_file, start, SEEK_HOLE), end);
        if (pwrite(file, (uint8_t *)original->channel + start, (size_t)(hole - start), start) !=
            hole - start)
            return -1;
        start = hole;
    }
    return 0;
}

/* Make `file`, which is then the original's to close, the channel. */
static int adopt_channel(struct original *original, int file, struct error *error)
{
    const off_t size = sizeof *original->channel;
    void *memory = MAP_FAILED;
    if (!ftruncate(file, size) &&
        !fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) &&
        !carry_over(original, file, 0, offsetof(struct channel, reports)) &&
        !carry_over(original, file, offsetof(struct channel, inputs), size))
        memory = mmap(original->channel, size, PROT_READ | PROT_WRITE,
                      MAP_SHARED | (original->channel ? MAP_FIXED : 0), file, 0);
    int code =
        memory == MAP_FAILED ? error_system(error, "cannot share memory with the target") : 0;
    file_cleanup(code ? &file : &original->channel_file);
    if (!code) {
        original->channel = memory;
        original->channel_file = file;
    }
    return code;
}

static void write_orders(struct original *original, const struct executor_options *options)
{
    struct orders *orders = &original->channel->orders;
    const struct target *target = options->target;
    orders->ticket = orders->stop_run = 0;
    orders->translated = options->tracer && options->tracer->translates;
    orders->reports_mappings = options->tracer && options->tracer->mapped;
    orders->has_fsgsbase = getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
    orders->never_resets = options->reset == RESET_FORK;
    orders->piped = original->point.piped;
    orders->confined = !target->unconfined;
    orders->shows_output = target->show_output;
    orders->private_input_directory = original->launch.private_input_directory;
    target_crash_exits(target, original->point.image, orders->crash_exit);
    snprintf(orders->input_path, sizeof orders->input_path, "%s", original->launch.input_path);
    original->channel->reports.guard = CHANNEL_GUARD;
}

static void list_areas(struct original *original)
{
    struct orders *orders = &original->channel->orders;
    struct stat channel = {0};
    fstat(original->channel_file, &channel);
    orders->area_count = 0;
    array_each (mapping, &original->layout.mappings) {
        if (orders->area_count == AREA_LIMIT || mapping->start - AGENT_BASE < AGENT_SIZE ||
            (mapping->shared && mapping->inode == channel.st_ino))
            continue;
        enum area_kind kind = mapping->shared                    ? AREA_SHARED
                              : mapping->inode                   ? AREA_FILE
                              : strcmp(mapping->path, "[stack]") ? AREA_ANONYMOUS
                                                                 : AREA_STACK;
        orders->areas[orders->area_count++] =
            (struct area){mapping->start, mapping->end, (uint8_t)mapping->protection, kind};
    }
}

/* Wait until the starting agent has raised `count` events. */
static int await_agent(const struct original *original, uint32_t count, struct error *error)
{
    struct reports *reports = &original->channel->reports;
    uint64_t deadline = clock_ns() + AGENT_START_LIMIT;
    for (uint32_t event; (event = LOAD(reports->event)) < count;) {
        if (original_has_died(original) || clock_ns() > deadline)
            return error_set(error, -ECHILD,
                             "%s ended or hung while its snapshot was taken. Check its resource "
                             "limits, and that nothing else kills it",
                             original->point.image);
        original_await_event(original, event, 10 * NS_PER_MS);
    }
    if (!reports->failure)
        return 0;
    return error_set(error, -ECHILD,
                     "the agent could not start inside %s: %s. Check -m, and that 'ulimit -n' is "
                     "at least 512",
                     original->point.image, strerror(reports->failure));
}

static int inject(struct original *original, pid_t pid, const struct executor_options *options,
                  struct error *error)
{
    AUTO_FREE char *path = alloc_format("/proc/%d/mem", pid);
    file_cleanup(&original->memory);
    original->memory = open(path, O_RDWR | O_CLOEXEC);
    original->pid = pid;
    original->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (original->memory < 0 || original->pidfd < 0)
        return error_system(error, "cannot reach into %s (is it readable, and not set-user-ID?)",
                            original->point.image);
    struct registers registers;
    int file = inject_agent(pid, original->memory, &registers, error);
    int code = file < 0 ? file : adopt_channel(original, file, error);
    if (code)
        return code;
    original->channel->orders.registers = registers;
    write_orders(original, options);
    ptrace(PTRACE_DETACH, pid, 0, 0);
    return await_agent(original, 1, error);
}

static int take_snapshot(struct original *original, pid_t pid,
                         const struct executor_options *options, struct error *error)
{
    int code = layout_read(&original->layout, options->program, pid, error);
    if (code)
        return code;
    list_areas(original);
    struct tracer *tracer = options->tracer;
    struct snapshot snapshot = {pid, original->memory, &original->layout, original->channel};
    if (tracer && tracer->attach && (code = tracer->attach(tracer, &snapshot, error)) < 0)
        return code;
    original_give_ticket(original);
    code = await_agent(original, 2, error);
    clock_gettime(CLOCK_REALTIME_COARSE, &original->since);
    return code;
}

int original_start(struct original *original, const struct executor_options *options,
                   struct error *error)
{
    struct target target = *options->target;
    if (target.address_limit) /* the agent's memory does not count against -m */
        target.address_limit += sizeof(struct channel) + AGENT_SIZE;
    struct snapshot_search search = search_of(options, &target);
    pid_t pid;
    int code = snapshot_reach(&original->launch, &pid, &original->point, &search, error);
    if (code || (code = inject(original, pid, options, error)) ||
        (code = take_snapshot(original, pid, options, error)))
        original_stop(original);
    original->alive = !code;
    return code;
}
