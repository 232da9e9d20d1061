/* Arrays, the hash table, random numbers, errors, text and files. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/remove_tree.h"
#include "tests/support/unit.h"
#include "util/alloc.h"
#include "util/array.h"
#include "util/file.h"
#include "util/rng.h"
#include "util/table.h"
#include "util/text.h"

static uint64_t tick(uint64_t *now)
{
    *now += 2;
    return *now - 2;
}

/* A clock that passed the deadline between two readings would leave 584 years to wait. */
TEST(min_and_max_read_each_operand_once)
{
    uint64_t deadline = 10, now = 9;
    uint64_t left = deadline - MIN(deadline, tick(&now));
    uint64_t latest = MAX(tick(&now), deadline);
    assert_int_equal(left, 1);
    assert_int_equal(latest, 11);
    assert_int_equal(now, 13);
}

TEST(rank_counts_the_keys_at_or_below)
{
    struct rng rng = {1};
    ARRAY(uint64_t) keys = {0};
    for (int round = 0; round < 200; round++) {
        array_sort(keys.items, keys.count, sizeof *keys.items);
        uint64_t wanted = rng_below(&rng, 64) << 58;
        size_t expected = 0;
        array_each (key, &keys)
            expected += *key <= wanted;
        assert_int_equal(array_rank(keys.items, keys.count, sizeof *keys.items, wanted), expected);
        array_push(&keys, rng_below(&rng, 64) << 58);
    }
    array_free(&keys);
    assert_int_equal(keys.count, 0);
}

TEST(a_table_agrees_with_an_array)
{
    enum {
        KEYS = 3000
    };
    for (int shift = 0; shift <= 52; shift += 13) {
        struct rng rng = {2};
        struct table table = {0};
        uint64_t expected[KEYS] = {0};
        size_t count = 0;
        for (uint64_t round = 0; round < 4 * KEYS; round++) {
            uint64_t key = round % 100 ? rng_below(&rng, KEYS) : 0;
            assert_int_equal(table_find(&table, key << shift) != NULL, expected[key] != 0);
            assert_int_equal(table_get(&table, key << shift), expected[key]);
            count += !expected[key];
            *table_slot(&table, key << shift) = expected[key] = round + 1;
        }
        assert_int_equal(table.count, count);
        table_free(&table);
        assert_null(table_find(&table, 0));
    }
}

TEST(random_numbers_are_even_and_in_range)
{
    struct rng rng = {0};
    unsigned buckets[10] = {0};
    for (int i = 0; i < 50000; i++) {
        buckets[rng_below(&rng, COUNT_OF(buckets))]++;
        buckets[(size_t)(rng_unit(&rng) * 10)]++;
    }
    for (size_t i = 0; i < COUNT_OF(buckets); i++)
        assert_in_range(buckets[i], 9500, 10500);
    assert_int_equal(rng_below(&rng, 0), 0);
}

TEST(an_error_may_quote_the_one_it_replaces)
{
    struct error error;
    errno = ENOENT;
    assert_int_equal(error_system(&error, "cannot read %s", "a"), -ENOENT);
    assert_int_equal(error_set(&error, -EIO, "%s; try b", error.message), -EIO);
    assert_string_equal(error.message, "cannot read a: No such file or directory; try b");
}

TEST(only_printable_utf8_is_kept)
{
    static const char *const cases[][2] = {
        {"a \xc3\xa9 \xf0\x9f\x90\x8c", "a \xc3\xa9 \xf0\x9f\x90\x8c"},
        {"\033[2J\n\177", "\\x1b[2J\\x0a\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},          /* a C1 control */
        {"\xc0\xaf", "\\xc0\\xaf"},          /* too long a form */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"}, /* a surrogate */
        {"\xe2\x80\xa8", "\\xe2\\x80\\xa8"}, /* a line separator */
        {"\xe2\x82", "\\xe2\\x82"},          /* cut short */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *shown = text_printable(cases[i][0]);
        assert_string_equal(shown, cases[i][1]);
    }
}

TEST(a_shell_reads_quoted_words_back)
{
    static const char letters[] = "a1 '\"\\$`!*?~#;&|<>(){}=\n\t\033\xc3\xa9\xff";
    enum {
        WORDS = 300
    };
    char words[WORDS][8] = {0};
    const char *command[WORDS + 3] = {"printf", "%s\\0"};
    struct rng rng = {3};
    for (size_t i = 0; i < WORDS; i++) {
        for (size_t at = rng_below(&rng, sizeof *words); at--;)
            words[i][at] = letters[rng_below(&rng, strlen(letters))];
        command[i + 2] = words[i];
    }
    AUTO_FREE char *line = text_shell_command(command);
    setenv("LINE", line, true);
    FILE *shell = popen("bash -c \"$LINE\"", "r");
    AUTO_FREE char *word = NULL;
    size_t capacity = 0;
    for (size_t i = 0; i < WORDS; i++) {
        assert_true(getdelim(&word, &capacity, '\0', shell) > 0);
        assert_string_equal(word, words[i]);
    }
    assert_int_equal(pclose(shell), 0);
}

static int enter_scratch(void **state)
{
    *state = alloc_format("%s/slime-util-XXXXXX", P_tmpdir);
    return !mkdtemp(*state) || chdir(*state);
}

static int leave_scratch(void **state)
{
    file_remove_tree(*state);
    bool left = access(*state, F_OK) == 0;
    free(*state);
    return left || chdir("/");
}

static void expect_content(const char *path, struct bytes expected)
{
    AUTO_FREE char *data = NULL;
    size_t size;
    struct error error;
    assert_int_equal(file_read(path, expected.size, &data, &size, &error), 0);
    assert_int_equal(size, expected.size);
    assert_memory_equal(data, expected.data, size + 1);
}

TEST(files_are_written_and_read_whole)
{
    struct error error;
    char *data;
    assert_int_equal(file_make_directories("a/b c//d/", &error), 0);
    assert_int_equal(file_make_directories("a/b c", &error), 0);
    assert_int_equal(file_write("a/b c/d/e", TEXT("x\0y"), &error), 0);
    expect_content("a/b c/d/e", TEXT("x\0y"));
    assert_int_equal(file_read("a/b c/d/e", 2, &data, NULL, &error), -EFBIG);
    assert_int_equal(file_read("/dev/zero", 100000, &data, NULL, &error), -EFBIG);
    assert_int_equal(file_read("a", MIB, &data, NULL, &error), -EISDIR);
    assert_int_equal(file_write_durably("a/b c/d/e", TEXT(""), &error), 0);
    expect_content("a/b c/d/e", TEXT(""));
    assert_int_equal(file_make_directories("a/b c/d/e", &error), -ENOTDIR);
}

TEST(a_pipe_or_link_is_written_to_and_not_replaced)
{
    struct error error;
    assert_int_equal(mkfifo("pipe", 0600), 0);
    AUTO_CLOSE int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    assert_int_equal(file_write_durably("pipe", TEXT("xy"), &error), 0);
    assert_int_equal(read(reader, (char[3]){0}, 3), 2);
    assert_int_equal(symlink("file", "link"), 0);
    assert_int_equal(file_write("link", TEXT("x"), &error), 0);
    expect_content("file", TEXT("x"));
}

TEST(a_failed_write_leaves_the_old_file_and_nothing_else)
{
    struct error error;
    assert_int_equal(file_write("file", TEXT("old"), &error), 0);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max});
    int code = file_write("file", TEXT("too long"), &error);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_int_equal(code, -EFBIG);
    expect_content("file", TEXT("old"));
    DIR *directory = opendir(".");
    size_t entries = 0;
    while (readdir(directory))
        entries++;
    closedir(directory);
    assert_int_equal(entries, 3);
}

TEST(removing_a_tree_follows_no_link)
{
    struct error error;
    assert_int_equal(file_make_directories("kept", &error), 0);
    assert_int_equal(file_make_directories("gone", &error), 0);
    assert_int_equal(file_write("kept/file", TEXT("x"), &error), 0);
    assert_int_equal(symlink("../kept", "gone/link"), 0);
    file_remove_tree("gone");
    assert_int_equal(access("gone", F_OK), -1);
    expect_content("kept/file", TEXT("x"));
}

int main(void)
{
#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(min_and_max_read_each_operand_once),
        cmocka_unit_test(rank_counts_the_keys_at_or_below),
        cmocka_unit_test(a_table_agrees_with_an_array),
        cmocka_unit_test(random_numbers_are_even_and_in_range),
        cmocka_unit_test(an_error_may_quote_the_one_it_replaces),
        cmocka_unit_test(only_printable_utf8_is_kept),
        cmocka_unit_test(a_shell_reads_quoted_words_back),
        IN_SCRATCH(files_are_written_and_read_whole),
        IN_SCRATCH(a_pipe_or_link_is_written_to_and_not_replaced),
        IN_SCRATCH(a_failed_write_leaves_the_old_file_and_nothing_else),
        IN_SCRATCH(removing_a_tree_follows_no_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
