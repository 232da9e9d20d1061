#include "forkserver/snapshot_process.h"

#include <asm/hwcap2.h>
#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "forkserver/call_sites.h"
#include "forkserver/detour.h"
#include "forkserver/inject.h"
#include "forkserver/procfs.h"
#include "forkserver/routes.h"
#include "forkserver/startup.h"
#include "forkserver/tracee.h"
#include "props/module.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/file.h"

#define AGENT_START_LIMIT (60 * NS_PER_SECOND)

static struct snapshot_search search_of(const struct executor_options *options,
                                        const struct target *target)
{
    return (struct snapshot_search){target, snapshot_sample(options->sample), options->timeout_ns,
                                    options->stop};
}

int snapshot_process_open(struct snapshot_process *process, const struct executor_options *options,
                          struct error *error)
{
    *process = (struct snapshot_process){.channel_file = -1, .memory = -1, .pidfd = -1};
    program_use_pins(options->program, target_pins(options->target));
    return snapshot_process_find_point(process, options, error);
}

int snapshot_process_find_point(struct snapshot_process *process,
                                const struct executor_options *options, struct error *error)
{
    struct snapshot_search search = search_of(options, options->target);
    process->choice = options->target->snapshot;
    int code = route_of(options->target)->find_point(&process->point, &search, error);
    if (!code)
        route_spare_wrappers(&process->point, options->target, options->program);
    return code;
}

void snapshot_process_stop(struct snapshot_process *process)
{
    /* The sandbox would do it, unless it has been killed itself. */
    syscall(SYS_pidfd_send_signal, process->pidfd, SIGKILL, NULL, 0);
    launch_stop(&process->launch);
    file_cleanup(&process->pidfd);
    process->pidfd = -1;
    process->alive = false;
}

void snapshot_process_close(struct snapshot_process *process)
{
    snapshot_process_stop(process);
    if (process->channel)
        munmap(process->channel, sizeof *process->channel);
    file_cleanup(&process->channel_file);
    file_cleanup(&process->memory);
    layout_free(&process->layout);
    unpacked_free(&process->unpacked);
}

bool snapshot_process_has_died(const struct snapshot_process *process)
{
    return poll(&(struct pollfd){process->pidfd, POLLIN}, 1, 0) > 0;
}

/* Only if it would run now, since it may as well have slept. */
static uint64_t worker_delay(const struct reports *reports, pid_t worker, uint64_t taken_ns)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(worker, &clock) || clock_gettime(clock, &used) ||
        (tracee_state(worker) != 'R' && !LOAD(reports->request)))
        return 0;
    uint64_t total = clock_to_ns(used);
    uint64_t in_run = total - MIN(total, LOAD(reports->cpu_before));
    return taken_ns - MIN(taken_ns, in_run);
}

/* The scheduler's second figure, for a process that this run has made. */
static uint64_t child_delay(pid_t child)
{
    AUTO_FREE char *figures = procfs_read(child, "schedstat", NULL);
    const char *second = strchr(figures, ' ');
    return second ? strtoull(second, NULL, 10) : 0;
}

uint64_t snapshot_process_delay(const struct snapshot_process *process, uint64_t taken_ns)
{
    struct tree tree = {0};
    tree_read(&tree, process->pid);
    uint64_t longest = 0;
    array_each (pid, &tree.processes) {
        bool is_worker = pid == tree.processes.items;
        longest = MAX(longest, is_worker ? worker_delay(&process->channel->reports, *pid, taken_ns)
                                         : child_delay(*pid));
    }
    tree_free(&tree);
    return longest;
}

static void wake(uint32_t *futex, uint32_t value)
{
    STORE(*futex, value);
    syscall(SYS_futex, futex, FUTEX_WAKE, INT_MAX);
}

void snapshot_process_give_ticket(const struct snapshot_process *process)
{
    uint32_t *ticket = &process->channel->orders.ticket;
    wake(ticket, *ticket + 1);
}

void snapshot_process_answer(const struct snapshot_process *process, enum request answer)
{
    wake(&process->channel->reports.request, answer);
}

void snapshot_process_await_event(const struct snapshot_process *process, uint32_t event,
                                  uint64_t ns)
{
    struct timespec limit = clock_timespec(ns);
    syscall(SYS_futex, &process->channel->reports.event, FUTEX_WAIT, event, &limit);
}

void snapshot_process_stop_run(const struct snapshot_process *process, uint32_t serial,
                               enum outcome outcome, int status)
{
    struct orders *orders = &process->channel->orders;
    orders->stop_outcome = outcome;
    orders->stop_status = status;
    STORE(orders->stop_run, serial);
    syscall(SYS_pidfd_send_signal, process->pidfd, CHANNEL_SIGNAL, NULL, 0);
}

/* Copy what the present channel holds between two offsets to `file`, leaving holes as they are. */
static int carry_over(const struct snapshot_process *process, int file, off_t start, off_t end)
{
    while ((start = lseek(process->channel_file, start, SEEK_DATA)) >= 0 && start < end) {
        off_t hole = MIN(lseek(process->channel_file, start, SEEK_HOLE), end);
        if (pwrite(file, (uint8_t *)process->channel + start, (size_t)(hole - start), start) !=
            hole - start)
            return -1;
        start = hole;
    }
    return 0;
}

/* Make `file`, which is then the snapshot process's to close, the channel. */
static int adopt_channel(struct snapshot_process *process, int file, struct error *error)
{
    const off_t size = sizeof *process->channel;
    void *memory = MAP_FAILED;
    if (!ftruncate(file, size) &&
        !fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) &&
        !carry_over(process, file, 0, offsetof(struct channel, reports)) &&
        !carry_over(process, file, offsetof(struct channel, inputs), size))
        memory = mmap(process->channel, size, PROT_READ | PROT_WRITE,
                      MAP_SHARED | (process->channel ? MAP_FIXED : 0), file, 0);
    int code = memory == MAP_FAILED
                   ? error_system(error, "cannot share memory with the target (check 'ulimit -v')")
                   : 0;
    file_cleanup(code ? &file : &process->channel_file);
    if (!code) {
        process->channel = memory;
        process->channel_file = file;
    }
    return code;
}

static bool has_xsave(void)
{
    unsigned a, b, c = 0, d;
    __get_cpuid(1, &a, &b, &c, &d);
    return c & bit_OSXSAVE;
}

static void list_threads(struct orders *orders, const held_threads *threads)
{
    orders->thread_count = 0;
    array_each (thread, threads) {
        if (thread->is_point)
            orders->point_thread = orders->thread_count;
        orders->threads[orders->thread_count++] = thread->registers;
    }
}

static void write_orders(struct snapshot_process *process, const struct executor_options *options)
{
    struct orders *orders = &process->channel->orders;
    const struct target *target = options->target;
    orders->ticket = orders->stop_run = 0;
    orders->translated = options->tracer && options->tracer->translates;
    orders->reports_mappings = options->tracer && options->tracer->mapped;
    orders->has_fsgsbase = getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
    orders->has_xsave = has_xsave();
    orders->never_resets = snapshot_process_always_forks(options);
    orders->at_start = process->point.place == PLACE_START;
    orders->world = process->world;
    orders->company = process->company;
    orders->route = process->point.route->kind;
    orders->piped = process->point.piped;
    orders->confined = !target->unconfined;
    orders->shows_output = target->show_output;
    orders->private_input_directory = process->launch.private_input_directory;
    detour_list(&process->launch, orders->detours, sizeof orders->detours);
    target_crash_exits(target, process->point.image, orders->crash_exit);
    snprintf(orders->preload, sizeof orders->preload, "%s", process->launch.preload);
    snprintf(orders->input_path, sizeof orders->input_path, "%s", process->launch.input_path);
    process->channel->reports.guard = CHANNEL_GUARD;
}

static void list_areas(struct snapshot_process *process)
{
    struct orders *orders = &process->channel->orders;
    struct stat channel = {0};
    fstat(process->channel_file, &channel);
    orders->area_count = 0;
    array_each (mapping, &process->layout.mappings) {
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
static int await_agent(const struct snapshot_process *process, uint32_t count, struct error *error)
{
    struct reports *reports = &process->channel->reports;
    uint64_t deadline = clock_ns() + AGENT_START_LIMIT;
    for (uint32_t event; (event = LOAD(reports->event)) < count;) {
        if (snapshot_process_has_died(process) || clock_ns() > deadline)
            return error_set(error, -ECHILD,
                             "%s ended or hung while its snapshot was taken. Check its resource "
                             "limits, and that nothing else kills it",
                             process->point.image);
        snapshot_process_await_event(process, event, 10 * NS_PER_MS);
    }
    if (!reports->failure)
        return 0;
    return error_set(error, -ECHILD,
                     "the agent could not start inside %s: %s. Check -m, 'ulimit -v' and 'ulimit "
                     "-d', and that 'ulimit -n' is at least 512",
                     process->point.image, strerror(reports->failure));
}

static int inject(struct snapshot_process *process, const held_threads *threads,
                  const struct executor_options *options, struct error *error)
{
    pid_t pid = threads->items[0].tid;
    AUTO_FREE char *path = alloc_format("/proc/%d/mem", pid);
    file_cleanup(&process->memory);
    process->memory = open(path, O_RDWR | O_CLOEXEC);
    process->pid = pid;
    process->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process->memory < 0 || process->pidfd < 0)
        return error_system(error, "cannot reach into %s (is it readable, and not set-user-ID?)",
                            process->point.image);
    int theirs;
    int file = inject_agent(threads, process->memory, &theirs, error);
    int code = file < 0 ? file : adopt_channel(process, file, error);
    if (code)
        return code;
    list_threads(&process->channel->orders, threads);
    write_orders(process, options);
    if (process->point.route->instruct)
        process->point.route->instruct(&process->launch, pid, &process->channel->orders);
    inject_start(threads, theirs);
    return await_agent(process, 1, error);
}

static int take_snapshot(struct snapshot_process *process, pid_t pid,
                         const struct executor_options *options, struct error *error)
{
    int code = layout_read(&process->layout, options->program, pid, error);
    if (code)
        return code;
    unpacked_attach(&process->layout, options->program, pid, AGENT_BASE);
    unpacked_free(&process->unpacked);
    process->unpacked = (struct unpacked){options->program, &process->layout, pid};
    array_each (mapping, &process->layout.mappings)
        if (mapping->module && mapping->module->unpacked)
            process->channel->orders.crash_exit[RUST_PANIC_EXIT] |=
                target_is_rust(mapping->module->content);
    list_areas(process);
    if (!process->channel->orders.translated)
        call_sites_redirect(&process->layout, process->memory);
    struct tracer *tracer = options->tracer;
    struct snapshot snapshot = {pid, process->memory, &process->layout, process->channel,
                                &process->unpacked};
    if (tracer && tracer->attach && (code = tracer->attach(tracer, &snapshot, error)) < 0)
        return code;
    snapshot_process_give_ticket(process);
    code = await_agent(process, 2, error);
    clock_gettime(CLOCK_REALTIME_COARSE, &process->since);
    return code;
}

static int start_once(struct snapshot_process *process, const struct executor_options *options,
                      struct error *error)
{
    struct target target = *options->target;
    if (target.address_limit) /* the agent's memory does not count against -m */
        target.address_limit += sizeof(struct channel) + AGENT_SIZE;
    struct snapshot_search search = search_of(options, &target);
    struct startup startup = {&process->point, options->chance};
    held_threads threads = {0};
    int code = startup_reach(&startup, &threads, &process->launch, &search, error);
    process->world = startup.traced.world;
    process->startup_drew = startup.traced.drew;
    process->company = startup.company;
    if (code || (code = inject(process, &threads, options, error)) ||
        (code = take_snapshot(process, startup.pid, options, error)))
        snapshot_process_stop(process);
    array_free(&threads);
    process->alive = !code;
    return code;
}

int snapshot_process_start(struct snapshot_process *process, const struct executor_options *options,
                           struct error *error)
{
    for (;;) {
        unsigned changes = target_changes(options->target);
        int code = start_once(process, options, error);
        if (target_changes(options->target) == changes)
            return code;
        snapshot_process_stop(process);
    }
}
