#include "pt/recording.h"

#include <cpuid.h>

bool filter_covers(const struct filter *filter, struct address_range range)
{
    for (unsigned i = 0; i < filter->count; i++)
        if (filter->ranges[i].start <= range.start && range.end <= filter->ranges[i].end)
            return true;
    return !filter->count;
}

/* Negative if they overlap. */
static int64_t gap_after(const struct address_range *ranges, unsigned index)
{
    return (int64_t)(ranges[index + 1].start - ranges[index].end);
}

void filter_add(struct filter *filter, struct address_range range, unsigned limit)
{
    if (!limit)
        return;
    struct address_range all[FILTER_LIMIT + 1];
    unsigned count = filter->count;
    memcpy(all, filter->ranges, sizeof filter->ranges);
    unsigned place = count++;
    for (; place && all[place - 1].start > range.start; place--)
        all[place] = all[place - 1];
    all[place] = range;

    while (count > 1) {
        unsigned closest = 0;
        for (unsigned i = 1; i + 1 < count; i++)
            if (gap_after(all, i) < gap_after(all, closest))
                closest = i;
        if (count <= MIN(limit, FILTER_LIMIT) && gap_after(all, closest) > 0)
            break;
        all[closest].end = MAX(all[closest].end, all[closest + 1].end);
        count--;
        memmove(&all[closest + 1], &all[closest + 2], (count - closest - 1) * sizeof *all);
    }
    memcpy(filter->ranges, all, sizeof filter->ranges);
    filter->count = count;
}

struct pt_cpu recording_this_cpu(void)
{
    unsigned version;
    unsigned vendor;
    unsigned unused[3];
    __cpuid(0, unused[0], vendor, unused[1], unused[2]);
    __cpuid(1, version, unused[0], unused[1], unused[2]);
    unsigned family = version >> 8 & 0xf;
    return (struct pt_cpu){
        .vendor = vendor == signature_INTEL_ebx ? pcv_intel : pcv_unknown,
        .family = family + (family == 0xf ? version >> 20 & 0xff : 0),
        .model = (version >> 4 & 0xf) | (version >> 12 & 0xf0),
        .stepping = version & 0xf,
    };
}

struct pt_errata recording_errata(const struct pt_cpu *cpu)
{
    struct pt_errata errata;
    if (pt_cpu_errata(&errata, cpu) < 0)
        errata = (struct pt_errata){.bdm70 = 1, .skd022 = 1, .apl11 = 1, .skl014 = 1};
    return errata;
}

struct pt_config recording_config(const struct recording *recording, uint8_t *trace, size_t size)
{
    struct pt_config config;
    pt_config_init(&config);
    config.begin = trace;
    config.end = trace + size;
    config.cpu = recording->cpu;
    config.errata = recording_errata(&recording->cpu);

    struct pt_conf_addr_filter *out = &config.addr_filter;
    uint64_t *const bounds[FILTER_LIMIT][2] = {{&out->addr0_a, &out->addr0_b},
                                               {&out->addr1_a, &out->addr1_b},
                                               {&out->addr2_a, &out->addr2_b},
                                               {&out->addr3_a, &out->addr3_b}};
    for (unsigned i = 0; i < recording->filter.count; i++) {
        out->config.addr_cfg |= (uint64_t)1 << 4 * i;
        *bounds[i][0] = recording->filter.ranges[i].start;
        *bounds[i][1] = recording->filter.ranges[i].end - 1;
    }
    return config;
}
