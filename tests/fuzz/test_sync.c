/* Many instances in one process, each with a real directory, and no target. */
#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fuzz/run/cpu.h"
#include "fuzz/store/output.h"
#include "fuzz/store/sync.h"
#include "tests/support/remove_tree.h"
#include "tests/support/unit.h"
#include "util/alloc.h"
#include "util/file.h"

#define MOST     256
#define FINDERS  4
#define SETTLING 4 /* rounds */

struct instance {
    char name[16];
    struct output output;
    struct sync *sync;
    unsigned known; /* a bit for each find */
};

struct crowd {
    char root[32];
    size_t count;
    struct instance instances[MOST];
};

/* How many times a path was looked at: the load on a shared file system. */
static uint64_t lookups;

int __real_stat(const char *path, struct stat *status);
int __wrap_stat(const char *path, struct stat *status);

int __wrap_stat(const char *path, struct stat *status)
{
    lookups++;
    return __real_stat(path, status);
}

/* The start of a name that the next listing misses, as it may one that appears while it runs. */
static const char *missed_once;

struct dirent *__real_readdir(DIR *stream);
struct dirent *__wrap_readdir(DIR *stream);

struct dirent *__wrap_readdir(DIR *stream)
{
    struct dirent *entry = __real_readdir(stream);
    if (!entry || !missed_once || strncmp(entry->d_name, missed_once, strlen(missed_once)) != 0)
        return entry;
    missed_once = NULL;
    return __real_readdir(stream);
}

/* An input is one byte: the number of a find. */
static void keep(struct instance *instance, const char *description, uint8_t find)
{
    if (instance->known >> find & 1)
        return;
    instance->known |= 1U << find;
    assert_int_equal(output_save(&instance->output, SHELF_QUEUE, description,
                                 (struct bytes){&find, 1}, NULL, &(struct error){0}),
                     0);
}

static int import(void *context, const char *peer, const struct listed_input *files, size_t count,
                  struct error *error)
{
    AUTO_FREE char *description = alloc_format("sync:%s,src:000000", peer);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *data = NULL;
        assert_int_equal(file_read(files[i].path, 1, &data, NULL, error), 0);
        keep(context, description, (uint8_t)*data);
    }
    return 0;
}

static struct crowd *gather(size_t count)
{
    struct crowd *crowd = alloc_zeroed(1, sizeof *crowd);
    crowd->count = count;
    snprintf(crowd->root, sizeof crowd->root, "/dev/shm/slime-sync-XXXXXX");
    assert_non_null(mkdtemp(crowd->root));
    struct error error;
    for (size_t i = 0; i < count; i++) {
        struct instance *each = &crowd->instances[i];
        snprintf(each->name, sizeof each->name, "task-%hu", (unsigned short)i);
        assert_int_equal(output_open(&each->output, crowd->root, each->name, NULL, &error), 0);
        struct sync_options options = {crowd->root, each->name, .import = import, .context = each};
        assert_int_equal(sync_open(&each->sync, &options, &error), 0);
    }
    return crowd;
}

static void disperse(struct crowd *crowd)
{
    for (size_t i = 0; i < crowd->count; i++) {
        sync_close(crowd->instances[i].sync);
        output_close(&crowd->instances[i].output);
    }
    file_remove_tree(crowd->root);
    free(crowd);
}

/* Returns how many lookups all instances have made in these rounds. */
static uint64_t run_rounds(struct crowd *crowd, size_t rounds)
{
    lookups = 0;
    for (size_t round = 0; round < rounds; round++)
        for (size_t i = crowd->count; i--;)
            if (crowd->instances[i].sync)
                assert_int_equal(sync_round(crowd->instances[i].sync, &(struct error){0}), 0);
    return lookups;
}

static void assert_all_know(const struct crowd *crowd, unsigned finds)
{
    for (size_t i = 0; i < crowd->count; i++)
        if (crowd->instances[i].sync)
            assert_int_equal(crowd->instances[i].known, finds);
}

/* Lookups per instance and round, over a period in which each surveys all the others once. */
static double cost_among(size_t count)
{
    struct crowd *crowd = gather(count);
    for (uint8_t find = 0; find < FINDERS; find++)
        keep(&crowd->instances[count - 1 - find], "op:havoc", find);
    uint64_t start = run_rounds(crowd, SETTLING);
    assert_all_know(crowd, (1U << FINDERS) - 1);
    double cost = (double)run_rounds(crowd, count) / (double)(count * count);
    print_message("%zu instances: %.1f lookups each in a round, after %lu at the start\n", count,
                  cost, start / count);
    disperse(crowd);
    return cost;
}

TEST(the_cost_for_each_instance_does_not_grow_with_their_number)
{
    assert_true(cost_among(MOST) < 1.5 * cost_among(16));
}

TEST(another_instance_takes_over_from_a_killed_hub)
{
    struct crowd *crowd = gather(32);
    keep(&crowd->instances[0], "op:havoc", 0);
    run_rounds(crowd, SETTLING);
    struct instance *hub = NULL;
    char marker[128];
    for (size_t i = 0; !hub; i++) {
        assert_true(i < crowd->count);
        snprintf(marker, sizeof marker, "%s/is_main_node", crowd->instances[i].output.directory);
        hub = access(marker, F_OK) ? NULL : &crowd->instances[i];
    }
    keep(hub, "op:havoc", 1);
    sync_close(hub->sync);
    hub->sync = NULL;
    assert_int_equal(file_write(marker, TEXT("acting\n"), &(struct error){0}), 0);
    output_close(&hub->output);

    keep(&crowd->instances[20], "op:havoc", 2);
    run_rounds(crowd, 6);
    assert_all_know(crowd, 7);
    disperse(crowd);
}

TEST(an_entry_that_appears_during_a_listing_is_imported)
{
    struct crowd *crowd = gather(2);
    run_rounds(crowd, SETTLING);
    for (uint8_t find = 0; find < 3; find++)
        keep(&crowd->instances[0], "op:havoc", find);
    missed_once = "id:000001";
    run_rounds(crowd, SETTLING);
    assert_null(missed_once);
    assert_all_know(crowd, 7);
    disperse(crowd);
}

TEST(an_id_that_is_never_used_holds_nothing_up)
{
    struct crowd *crowd = gather(2);
    run_rounds(crowd, SETTLING);
    keep(&crowd->instances[0], "op:havoc", 0);
    AUTO_FREE char *later = alloc_format("%s/task-0/queue/id:000005", crowd->root);
    assert_int_equal(file_write(later, TEXT("\1"), &(struct error){0}), 0);
    assert_int_equal(sync_round(crowd->instances[1].sync, &(struct error){0}), 0);
    assert_int_equal(crowd->instances[1].known, 3);
    disperse(crowd);
}

TEST(a_quota_is_rounded_up_to_whole_cpus)
{
    assert_int_equal(cpu_parse_quota("150000 100000\n"), 2);
    assert_int_equal(cpu_parse_quota("100000 100000\n"), 1);
    assert_true(cpu_parse_quota("max 100000\n") > 1 << 20);
    assert_true(cpu_parse_quota("-1\n 100000\n") > 1 << 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cost_for_each_instance_does_not_grow_with_their_number),
        cmocka_unit_test(another_instance_takes_over_from_a_killed_hub),
        cmocka_unit_test(an_entry_that_appears_during_a_listing_is_imported),
        cmocka_unit_test(an_id_that_is_never_used_holds_nothing_up),
        cmocka_unit_test(a_quota_is_rounded_up_to_whole_cpus),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
