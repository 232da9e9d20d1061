#include "tools/commands/machine.h"

#include <cpuid.h>
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "fuzz/run/cpu.h"
#include "pt/capture.h"

#define CPUID_BRAND  0x80000002U /* and the next two leaves */
#define CPUID_HYBRID (1U << 15)  /* leaf 7, EDX */

static json_t *versions(void)
{
    struct utsname system;
    uname(&system);
    struct pt_version libipt = pt_library_version();
    return json_pack("{ss ss so}", "slime_pt", SLIME_VERSION, "kernel", system.release, "libipt",
                     json_sprintf("%u.%u.%u", libipt.major, libipt.minor, libipt.patch));
}

static json_t *cpu(void)
{
    unsigned brand[13] = {0};
    for (size_t i = 0; i < 3; i++)
        __get_cpuid(CPUID_BRAND + i, &brand[4 * i], &brand[4 * i + 1], &brand[4 * i + 2],
                    &brand[4 * i + 3]);
    unsigned features[4] = {0};
    __get_cpuid_count(7, 0, &features[0], &features[1], &features[2], &features[3]);
    const char *name = (const char *)brand;
    struct pt_cpu model = recording_this_cpu();
    return json_pack("{ss so sb sb si}", "name", name + strspn(name, " "), "model",
                     json_sprintf("%u/%#x/%u", model.family, model.model, model.stepping), "hybrid",
                     (features[3] & CPUID_HYBRID) != 0, "virtual_machine", pmu_in_virtual_machine(),
                     "usable_cores", (int)cpu_available());
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static void add_capabilities(json_t *section)
{
    struct dirent **names = NULL;
    int count = scandir(PMU_DIRECTORY "/caps", &names, is_visible, alphasort);
    for (int i = 0; i < count; i++) {
        long value = pmu_read_number(PMU_DIRECTORY "/caps", names[i]->d_name, 16, 0);
        json_object_set_new(section, names[i]->d_name, json_sprintf("%lx", value));
        free(names[i]);
    }
    free(names);
}

static json_t *intel_pt(void)
{
    struct pmu pmu;
    struct error ignored;
    if (pmu_read(&pmu, PMU_DIRECTORY, &ignored) < 0)
        return json_pack("{sb}", "present", false);
    struct pt_cpu model = recording_this_cpu();
    struct pt_errata errata;
    json_t *section =
        json_pack("{sb si so ss}", "present", true, "address_filters", (int)pmu.filters, "config",
                  json_sprintf("%#lx", pmu.config), "errata",
                  pt_cpu_errata(&errata, &model) < 0 ? "those of recent CPUs" : "from libipt");
    add_capabilities(section);
    return section;
}

static json_t *limit(int resource, rlim_t unit)
{
    struct rlimit values;
    getrlimit(resource, &values);
    return values.rlim_cur == RLIM_INFINITY ? json_string("unlimited")
                                            : json_integer((json_int_t)(values.rlim_cur / unit));
}

json_t *machine_facts(void)
{
    return json_pack("{so so so s{sb si} s{si so so so}}", "versions", versions(), "cpu", cpu(),
                     "intel_pt", intel_pt(), "permissions", "root", geteuid() == 0,
                     "perf_event_paranoid", (int)capture_paranoid(), "limits",
                     "perf_event_mlock_kb", (int)capture_locked_kib(), "locked_memory_kb",
                     limit(RLIMIT_MEMLOCK, KIB), "open_files", limit(RLIMIT_NOFILE, 1), "processes",
                     limit(RLIMIT_NPROC, 1));
}
