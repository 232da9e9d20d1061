#include "pt/pmu.h"

#include <cpuid.h>
#include <errno.h>
#include <stdlib.h>

#include "pt/recording.h"
#include "pt/ring.h"
#include "util/alloc.h"
#include "util/file.h"

#define CPUID_HYPERVISOR (1U << 31) /* leaf 1, ECX */
#define CPUID_PT         (1U << 25) /* leaf 7, EBX */

static char *read_text(const char *directory, const char *name)
{
    AUTO_FREE char *path = alloc_format("%s/%s", directory, name);
    struct error ignored;
    char *text;
    return file_read(path, 64 * KIB, &text, NULL, &ignored) < 0 ? NULL : text;
}

long pmu_read_number(const char *directory, const char *name, int base, long otherwise)
{
    AUTO_FREE char *text = read_text(directory, name);
    char *end = NULL;
    long number = text ? strtol(text, &end, base) : 0;
    return end == text ? otherwise : number;
}

/* `value` in the config field that a file such as "config:24-27" describes; 0 if there is none. */
static uint64_t field(const char *directory, const char *name, uint64_t value)
{
    static const char start[] = "config:";
    AUTO_FREE char *text = read_text(directory, name);
    if (!text || strncmp(text, start, strlen(start)) != 0)
        return 0;
    return value << strtoul(text + strlen(start), NULL, 10) % 64;
}

bool pmu_in_virtual_machine(void)
{
    unsigned version[4] = {0};
    __get_cpuid(1, &version[0], &version[1], &version[2], &version[3]);
    return version[2] & CPUID_HYPERVISOR;
}

static const char *why_absent(void)
{
    unsigned features[4] = {0};
    __get_cpuid_count(7, 0, &features[0], &features[1], &features[2], &features[3]);
    if (recording_this_cpu().vendor != pcv_intel)
        return "this CPU is not Intel's";
    if (features[1] & CPUID_PT)
        return "the kernel has no intel_pt driver, or PT was in use at boot; look in dmesg";
    if (pmu_in_virtual_machine())
        return "this is a virtual machine, which hides it; run on the host";
    return "this CPU lacks it; it takes a Broadwell or later";
}

int pmu_read(struct pmu *pmu, const char *directory, struct error *error)
{
    long type = pmu_read_number(directory, "type", 10, -1);
    if (type < 0)
        return error_set(error, -ENODEV, "no Intel PT: %s", why_absent());
    *pmu = (struct pmu){
        .type = (uint32_t)type,
        .filters = (unsigned)pmu_read_number(directory, "nr_addr_filters", 10, 0),
        .config = field(directory, "format/noretcomp", 1),
    };
    /* The driver takes these two together; with neither it traces branches too. */
    uint64_t branch = field(directory, "format/branch", 1);
    if (branch)
        pmu->config |= branch | field(directory, "format/pt", 1);
    uint32_t periods = (uint32_t)pmu_read_number(directory, "caps/psb_periods", 16, 0);
    if (periods && pmu_read_number(directory, "caps/psb_cyc", 16, 0))
        pmu->config |= field(directory, "format/psb_period", 31 - __builtin_clz(periods));
    return 0;
}

struct perf_event_attr pmu_event(const struct pmu *pmu, size_t aux_size)
{
    return (struct perf_event_attr){
        .type = pmu->type,
        .size = PERF_ATTR_SIZE_VER5,
        .config = pmu->config,
        .disabled = 1,
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        /* The ring is built of regions this large, and the driver stops up to two early. */
        .aux_watermark = (uint32_t)(aux_size / RING_REGIONS),
    };
}
