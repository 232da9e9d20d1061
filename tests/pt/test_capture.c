/* What lies between the kernel and the decoder: discovery, errors, filters and the rings. */
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "pt/capture.h"
#include "tests/support/remove_tree.h"
#include "tests/support/unit.h"
#include "util/alloc.h"
#include "util/file.h"
#include "util/rng.h"

/* The driver's files, as NAME=CONTENT. */
#define FORMATS                                                                                    \
    "format/pt=config:0 format/cyc=config:1 format/mtc=config:9 format/tsc=config:10 "             \
    "format/noretcomp=config:11 format/branch=config:13 format/psb_period=config:24-27 "
static const char kaby_lake[] =
    FORMATS "type=8 nr_addr_filters=2 caps/max_subleaf=1 caps/cr3_filtering=1 caps/psb_cyc=1 "
            "caps/ip_filtering=1 caps/mtc=1 caps/ptwrite=0 caps/topa_output=1 "
            "caps/topa_multiple_entries=1 caps/single_range_output=1 caps/num_address_ranges=2 "
            "caps/mtc_periods=249 caps/cycle_thresholds=3fff caps/psb_periods=3f";
static const char broadwell[] =
    FORMATS "type=10 nr_addr_filters=0 caps/cr3_filtering=1 caps/psb_cyc=0 caps/ip_filtering=0 "
            "caps/topa_output=1 caps/topa_multiple_entries=0 caps/psb_periods=0";
static const char old_kernel[] = "type=6 format/tsc=config:10 format/noretcomp=config:11";

static int read_fixture(struct pmu *pmu, const char *files, struct error *error)
{
    char directory[] = "/tmp/slime-sysfs-XXXXXX";
    assert_non_null(mkdtemp(directory));
    AUTO_FREE char *caps = alloc_format("%s/caps", directory);
    AUTO_FREE char *format = alloc_format("%s/format", directory);
    assert_int_equal(file_make_directories(caps, error) | file_make_directories(format, error), 0);
    char name[64];
    char value[64];
    for (int length; sscanf(files, " %63[^=]=%63s%n", name, value, &length) == 2; files += length) {
        AUTO_FREE char *path = alloc_format("%s/%s", directory, name);
        AUTO_FREE char *line = alloc_format("%s\n", value);
        assert_int_equal(file_write(path, (struct bytes){(uint8_t *)line, strlen(line)}, error), 0);
    }
    int status = pmu_read(pmu, directory, error);
    file_remove_tree(directory);
    return status;
}

TEST(the_event_follows_the_drivers_files)
{
    static const struct {
        const char *files;
        struct pmu pmu;
    } cases[] = {
        {kaby_lake, {8, 2, 0x5002801}}, {broadwell, {10, 0, 0x2801}}, {old_kernel, {6, 0, 0x800}}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pmu pmu;
        assert_int_equal(read_fixture(&pmu, cases[i].files, &(struct error){0}), 0);
        assert_int_equal(pmu.filters, cases[i].pmu.filters);
        struct perf_event_attr event = pmu_event(&pmu, MIB);
        assert_int_equal(event.type, cases[i].pmu.type);
        assert_int_equal(event.config, cases[i].pmu.config);
        assert_true(event.inherit && event.disabled && event.exclude_kernel && !event.exclude_user);
    }
}

TEST(no_driver_has_a_cause)
{
    struct error error;
    assert_int_equal(read_fixture(&(struct pmu){0}, "", &error), -ENODEV);
    assert_non_null(strstr(error.message, "no Intel PT: th"));
}

TEST(each_errno_has_its_cure)
{
    static const struct {
        int number, paranoid;
        const char *words;
    } cases[] = {
        {EACCES, 3, "perf_event_paranoid=2"},
        {EACCES, 2, "setuid"},
        {EPERM, 3, "CAP_PERFMON"},
        {EACCES, 4, "perf_event_paranoid=2"},
        {EBUSY, 2, "stop perf"},
        {EBUSY, 2, "whichever CPU they run on"},
        {EINVAL, 2, "report this"},
        {E2BIG, 2, "report this"},
        {ENOENT, 2, "CONFIG_PERF_EVENTS"},
        {ESRCH, 2, "slime-pt run"},
        {EMFILE, 2, "ulimit -n"},
        {EIO, 2, "slime-pt doctor"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        int number = cases[i].number;
        assert_int_equal(capture_explain(number, cases[i].paranoid, &error), -number);
        assert_non_null(strstr(error.message, cases[i].words));
    }
}

/* An event is opened for one CPU, whose kind on a hybrid machine then does not matter. */
TEST(capture_keeps_to_one_cpu_until_it_ends)
{
    cpu_set_t before;
    cpu_set_t now;
    sched_getaffinity(0, sizeof before, &before);
    struct source *source = capture_create(&(struct pmu){.type = INT32_MAX});
    struct error error;
    assert_true(source->start(source, getpid(), &(struct filter){0}, MIB, &error) < 0);
    assert_non_null(strstr(error.message, "Intel PT"));
    sched_getaffinity(0, sizeof now, &now);
    assert_int_equal(CPU_COUNT(&now), 1);
    source->destroy(source);
    sched_getaffinity(0, sizeof now, &now);
    assert_true(CPU_EQUAL(&before, &now));
}

TEST(unknown_cpus_get_recent_errata)
{
    struct pt_errata errata = recording_errata(&(struct pt_cpu){pcv_intel, UINT16_MAX, 1});
    assert_true(errata.bdm70 && errata.skl014 && errata.apl11 && !errata.bdm64);
    errata = recording_errata(&(struct pt_cpu){pcv_intel, 6, 0x3d});
    assert_true(errata.bdm64 && !errata.skl014);
}

TEST(the_closest_ranges_merge)
{
    static const struct address_range modules[] = {{900, 910}, {10, 20}, {700, 710}, {30, 40}};
    struct filter filter = {0};
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        filter_add(&filter, modules[i], 2);
    static const struct address_range expected[] = {{10, 40}, {700, 910}};
    assert_int_equal(filter.count, 2);
    assert_memory_equal(filter.ranges, expected, sizeof expected);
    assert_false(filter_covers(&filter, (struct address_range){39, 41}));
}

TEST(a_filter_covers_all_that_was_added)
{
    for (uint64_t seed = 0; seed < 500; seed++) {
        struct rng rng = {seed};
        unsigned limit = seed % (FILTER_LIMIT + 1);
        struct filter filter = {0};
        struct address_range added[12];
        for (size_t count = 0; count < COUNT_OF(added); count++) {
            uint64_t start = rng_below(&rng, 1000);
            added[count] = (struct address_range){start, start + 1 + rng_below(&rng, 200)};
            filter_add(&filter, added[count], limit);
            assert_true(filter.count <= limit);
            for (size_t i = 0; i <= count; i++)
                assert_true(filter_covers(&filter, added[i]));
        }
    }
}

#define AUX_SIZE  64
#define DATA_SIZE 256

struct rings {
    struct perf_event_mmap_page page;
    uint8_t data[DATA_SIZE], aux[AUX_SIZE];
    ring_scratch scratch;
};

static void put(uint8_t *ring, size_t ring_size, __u64 *head, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        memcpy(&ring[(*head)++ % ring_size], (const uint8_t *)bytes + i, 1);
}

static void put_record(struct rings *rings, uint32_t type, uint16_t size, uint64_t flags)
{
    struct ring_aux_record record = {{type, 0, size}, rings->page.aux_head, .flags = flags};
    put(rings->data, DATA_SIZE, &rings->page.data_head, &record, size);
}

static struct ring_slice take(struct rings *rings)
{
    rings->page.data_offset = offsetof(struct rings, data);
    rings->page.data_size = DATA_SIZE;
    rings->page.aux_size = AUX_SIZE;
    struct ring ring = {&rings->page, rings->aux};
    uint64_t tail = rings->page.aux_tail;
    struct ring_slice slice = ring_read(&ring, &rings->scratch);
    assert_int_equal(rings->page.aux_tail, tail);
    ring_release(&ring, slice);
    assert_int_equal(rings->page.aux_tail, rings->page.aux_head);
    assert_int_equal(rings->page.data_tail, rings->page.data_head);
    return slice;
}

TEST(slices_and_flags_survive_wrapping)
{
    struct rings rings = {0};
    struct rng rng = {1};
    for (int round = 0; round < 1000; round++) {
        uint8_t packets[AUX_SIZE] = {0};
        size_t size = rng_below(&rng, AUX_SIZE + 1);
        for (size_t i = 0; i < size; i++)
            packets[i] = (uint8_t)rng_next(&rng);
        put(rings.aux, AUX_SIZE, &rings.page.aux_head, packets, size);
        uint64_t flags = rng_below(&rng, 8);
        put_record(&rings, PERF_RECORD_ITRACE_START, 8 * (1 + rng_below(&rng, 4)), UINT64_MAX);
        put_record(&rings, PERF_RECORD_AUX, sizeof(struct ring_aux_record), flags);
        put_record(&rings, PERF_RECORD_AUX, sizeof(struct ring_aux_record), 0);

        struct ring_slice slice = take(&rings);
        assert_int_equal(slice.trace.size, size);
        assert_memory_equal(slice.trace.data, packets, size);
        assert_int_equal(slice.truncated, (flags & PERF_AUX_FLAG_TRUNCATED) != 0);
        assert_int_equal(slice.partial, (flags & PERF_AUX_FLAG_PARTIAL) != 0);
    }
    array_free(&rings.scratch);
}

TEST(packets_after_a_truncation_are_left_out)
{
    struct rings rings = {0};
    put(rings.aux, AUX_SIZE, &rings.page.aux_head, "before", 6);
    put_record(&rings, PERF_RECORD_AUX, sizeof(struct ring_aux_record), PERF_AUX_FLAG_TRUNCATED);
    put(rings.aux, AUX_SIZE, &rings.page.aux_head, "after", 5);
    put_record(&rings, PERF_RECORD_AUX, sizeof(struct ring_aux_record), 0);
    assert_int_equal(take(&rings).trace.size, 6);
}

TEST(a_full_data_ring_may_hide_a_truncation)
{
    struct rings rings = {0};
    while (rings.page.data_head + sizeof(struct ring_aux_record) < DATA_SIZE)
        put_record(&rings, PERF_RECORD_AUX, sizeof(struct ring_aux_record), 0);
    assert_true(take(&rings).truncated);
    assert_false(take(&rings).truncated);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_event_follows_the_drivers_files),
        cmocka_unit_test(no_driver_has_a_cause),
        cmocka_unit_test(each_errno_has_its_cure),
        cmocka_unit_test(capture_keeps_to_one_cpu_until_it_ends),
        cmocka_unit_test(unknown_cpus_get_recent_errata),
        cmocka_unit_test(the_closest_ranges_merge),
        cmocka_unit_test(a_filter_covers_all_that_was_added),
        cmocka_unit_test(slices_and_flags_survive_wrapping),
        cmocka_unit_test(packets_after_a_truncation_are_left_out),
        cmocka_unit_test(a_full_data_ring_may_hide_a_truncation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
