#include "pt/capture.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

#include "util/alloc.h"

#define SETTINGS     "/proc/sys/kernel"
#define SMALLEST_AUX (64 * KIB)
/* Each time the target is switched out costs a record, so a long run needs thousands. */
#define AUX_PER_DATA 16
#define LARGEST_DATA (256 * KIB)

struct capture {
    struct source source;
    struct pmu pmu;
    cpu_set_t former_cpus;
    int event, anchor;
    size_t data_size, aux_size; /* of the mappings; the first includes the control page */
};

long capture_paranoid(void)
{
    return pmu_read_number(SETTINGS, "perf_event_paranoid", 10, 2);
}

long capture_locked_kib(void)
{
    return pmu_read_number(SETTINGS, "perf_event_mlock_kb", 10, 0);
}

static const char *open_advice(int number)
{
    switch (number) {
    case EACCES:
        return "the target may not be traced; run it as your own user, and not setuid";
    case EPERM:
        return "a container or security policy forbids perf_event_open; allow that call, or add "
               "CAP_PERFMON";
    case EBUSY:
        return "another tool is tracing whole CPUs with PT, or is using LBR or BTS, which older "
               "CPUs cannot combine with it; stop perf, gdb's record or VTune, whichever CPU they "
               "run on";
    case EINVAL:
    case EOPNOTSUPP:
    case E2BIG:
        return "the driver rejects our settings; report this with the output of `slime-pt doctor`";
    case ENOENT:
    case ENODEV:
    case ENOSYS:
        return "the kernel lacks the event that sysfs lists; use a kernel with CONFIG_PERF_EVENTS";
    case ESRCH:
        return "the target died while starting; see `slime-pt run`";
    case EMFILE:
    case ENFILE:
        return "no descriptor is free; raise `ulimit -n`";
    default:
        return "see `slime-pt doctor`";
    }
}

int capture_explain(int number, long paranoid, struct error *error)
{
    if (number == EACCES && paranoid > 2) /* Debian sets 3, and Ubuntu 4 */
        return error_set(error, -number,
                         "Intel PT is not allowed: kernel.perf_event_paranoid is %ld; run `sudo "
                         "sysctl kernel.perf_event_paranoid=2`",
                         paranoid);
    return error_set(error, -number, "cannot open Intel PT (%s): %s", strerror(number),
                     open_advice(number));
}

static void stop(struct capture *capture)
{
    struct ring *ring = &capture->source.ring;
    if (ring->aux)
        munmap(ring->aux, capture->aux_size);
    if (ring->page)
        munmap(ring->page, capture->data_size);
    if (capture->event >= 0)
        close(capture->event);
    if (capture->anchor >= 0)
        close(capture->anchor);
    *ring = (struct ring){0};
    capture->event = capture->anchor = -1;
}

static int open_event(struct perf_event_attr attributes, pid_t pid, int cpu)
{
    return (int)syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static int open_events(struct capture *capture, pid_t pid, size_t aux_size, struct error *error)
{
    /* An event that is not inherited keeps the kernel from swapping the original's events with a
     * worker's, which would then take ours with it when it exits. */
    struct perf_event_attr anchor = {.type = PERF_TYPE_SOFTWARE,
                                     .size = PERF_ATTR_SIZE_VER5,
                                     .config = PERF_COUNT_SW_DUMMY,
                                     .disabled = 1,
                                     .exclude_kernel = 1,
                                     .exclude_hv = 1};
    capture->event = open_event(pmu_event(&capture->pmu, aux_size), pid, capture->source.cpu);
    if (capture->event >= 0)
        capture->anchor = open_event(anchor, pid, -1);
    if (capture->anchor >= 0)
        return 0;
    int number = errno;
    return capture_explain(number, capture_paranoid(), error);
}

/* Writable, or the kernel would overwrite unread packets without a word. */
static void *map(int event, size_t size, size_t offset)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, event, (off_t)offset);
    return memory == MAP_FAILED ? NULL : memory;
}

static int map_rings(struct capture *capture, size_t aux_size)
{
    struct ring *ring = &capture->source.ring;
    capture->data_size = PAGE_SIZE + MIN(MAX(aux_size / AUX_PER_DATA, PAGE_SIZE), LARGEST_DATA);
    capture->aux_size = aux_size;
    ring->page = map(capture->event, capture->data_size, 0);
    if (!ring->page)
        return -errno;
    ring->page->aux_offset = capture->data_size;
    ring->page->aux_size = aux_size;
    ring->aux = map(capture->event, aux_size, capture->data_size);
    return ring->aux ? 0 : -errno;
}

static int open_rings(struct capture *capture, pid_t pid, size_t aux_size, struct error *error)
{
    int status;
    do {
        stop(capture);
        status = open_events(capture, pid, aux_size, error);
        if (status < 0)
            return status;
        status = map_rings(capture, aux_size);
        aux_size /= 2;
    } while ((status == -EPERM || status == -ENOMEM) && aux_size >= SMALLEST_AUX);

    if (status == -EPERM)
        return error_set(error, status,
                         "no locked memory is left for an Intel PT buffer; raise `ulimit -l`, or "
                         "kernel.perf_event_mlock_kb (now %ld)",
                         capture_locked_kib());
    if (status < 0)
        return error_set(error, status, "cannot map an Intel PT buffer (%s): %s", strerror(-status),
                         status == -ENOMEM ? "free some memory" : open_advice(-status));
    return 0;
}

/* Older kernels refuse plain addresses. Filters only save volume, so we do without them there. */
static bool set_filter(int event, const struct filter *filter)
{
    char text[FILTER_LIMIT * 64];
    int length = 0;
    for (const struct address_range *range = filter->ranges; range < filter->ranges + filter->count;
         range++)
        length += sprintf(text + length, "%sfilter 0x%" PRIx64 "/0x%" PRIx64, length ? "," : "",
                          range->start, range->end - range->start);
    return length && ioctl(event, PERF_EVENT_IOC_SET_FILTER, text) == 0;
}

static int pin(pid_t pid, int cpu)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    return sched_setaffinity(pid, sizeof one, &one);
}

static int start(struct source *source, pid_t pid, const struct filter *filter, size_t aux_size,
                 struct error *error)
{
    struct capture *capture = (struct capture *)source;
    source->cpu = sched_getcpu();
    if (pin(0, source->cpu) < 0 || pin(pid, source->cpu) < 0)
        return error_system(error, "cannot keep the target on CPU %d, as Intel PT needs",
                            source->cpu);
    int status = open_rings(capture, pid, aux_size, error);
    if (status < 0)
        return status;
    source->recording.filter = set_filter(capture->event, filter) ? *filter : (struct filter){0};
    if (ioctl(capture->event, PERF_EVENT_IOC_ENABLE, 0) < 0)
        return error_system(error, "cannot start Intel PT");
    return 0;
}

/* The kernel has disabled the event by now, since all that it traces has left this CPU to us. If
 * this fails, the next trace is empty, and that brings a new event. */
static void resume(struct source *source)
{
    ioctl(((struct capture *)source)->event, PERF_EVENT_IOC_ENABLE, 0);
}

static void destroy(struct source *source)
{
    struct capture *capture = (struct capture *)source;
    stop(capture);
    sched_setaffinity(0, sizeof capture->former_cpus, &capture->former_cpus);
    free(capture);
}

struct source *capture_create(const struct pmu *pmu)
{
    struct capture *capture = alloc_zeroed(1, sizeof *capture);
    *capture = (struct capture){.pmu = *pmu, .event = -1, .anchor = -1};
    sched_getaffinity(0, sizeof capture->former_cpus, &capture->former_cpus);
    pin(0, sched_getcpu()); /* start() reports a failure */
    capture->source = (struct source){.name = "pt",
                                      .filter_limit = MIN(pmu->filters, FILTER_LIMIT),
                                      .recording.cpu = recording_this_cpu(),
                                      .start = start,
                                      .resume = resume,
                                      .destroy = destroy};
    return &capture->source;
}
