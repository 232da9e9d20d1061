/* The parts that the screen, status and report share. */
#include "tests/support/unit.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "tools/report/html.h"
#include "tools/summary/advice.h"
#include "tools/summary/history.h"
#include "tools/summary/totals.h"
#include "tools/text/format.h"
#include "tools/text/progress.h"
#include "util/alloc.h"
#include "util/rng.h"

TEST(numbers_read_well)
{
    assert_string_equal(format_count(1002003).text, "1,002,003");
    assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(format_rounded(0).text, "0");
    assert_string_equal(format_rounded(0.254).text, "0.25");
    assert_string_equal(format_rounded(999.4).text, "999");
    assert_string_equal(format_rounded(999.6).text, "1k");
    assert_string_equal(format_rounded(12345678).text, "12.3M");
    assert_string_equal(format_duration(59).text, "59s");
    assert_string_equal(format_duration(725).text, "12m 05s");
    assert_string_equal(format_duration(3600).text, "1h 00m");
    assert_string_equal(format_duration(2 * 86400 + 4 * 3600).text, "2d 04h");
    assert_string_equal(format_plural(1, "bug").text, "1 bug");
    assert_string_equal(format_plural(0, "bug").text, "0 bugs");
}

TEST(lines_break_between_words_and_never_inside_a_character)
{
    assert_int_equal(format_line_length("one two three", 13), 13);
    assert_int_equal(format_line_length("one two three", 12), 7);
    assert_int_equal(format_line_length("one two three", 7), 7);
    assert_int_equal(format_line_length("abcdef", 4), 4);
    assert_int_equal(format_line_length("ééé", 3), 2);
}

TEST(a_long_history_keeps_its_shape_and_both_ends)
{
    struct rng rng = {1};
    struct history history = {0};
    double seconds = 0;
    history_add(&history, 0, 7);
    for (int i = 0; i < 200000; i++) {
        seconds += 10 * rng_unit(&rng);
        history_add(&history, seconds, 7 + 3 * seconds);
    }
    history_add(&history, seconds - 1, 0);
    history_add(&history, INFINITY, 0);
    assert_true(history_end(&history) == seconds);
    assert_in_range(history.count, HISTORY_SLOTS / 2, HISTORY_SLOTS);
    for (int i = 0; i <= 1000; i++)
        assert_true(fabs(history_at(&history, seconds * i / 1000) - 7 - 3e-3 * seconds * i) < 1e-3);
}

TEST(text_cannot_become_markup)
{
    AUTO_FREE char *page = NULL;
    size_t size;
    FILE *out = open_memstream(&page, &size);
    html_print(out, "<p>%s %.1f%%</p>", "<a b='\"&%s'>\n\033\xff é", 2.25);
    fclose(out);
    assert_string_equal(page, "<p>&#60;a b=&#39;&#34;&#38;%s&#39;&#62;\n\\x1b\\xff é 2.2%</p>");
}

static struct stats healthy(void)
{
    return (struct stats){.format_version = 1,
                          .start_time = 1000,
                          .last_update = 9000,
                          .last_find = 8000,
                          .run_time = 8000,
                          .execs_done = 8000000,
                          .execs_per_sec = 1000,
                          .execs_ps_now = 900,
                          .edges_found = 50,
                          .corpus_found = 5,
                          .stability = 100};
}

TEST(totals_add_work_but_not_what_is_shared)
{
    struct stats all[] = {healthy(), healthy(), healthy()};
    all[0].format_version = 0;
    all[0].edges_found = 60000;
    all[1].edges_found = 70;
    all[1].stability = 80;
    all[2].running = true;
    struct stats totals = totals_of(all, COUNT_OF(all));
    assert_true(totals.running);
    assert_int_equal(totals.execs_done, 24000000);
    assert_int_equal(totals.execs_ps_now, 900);
    assert_int_equal(totals.edges_found, 70);
    assert_int_equal(totals.stability, 80);
    assert_int_equal(totals.run_time, 8000);
}

TEST(each_problem_gets_its_advice_and_no_other)
{
    struct stats cases[PROBLEM_COUNT + 1];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cases[i] = healthy();
    cases[PROBLEM_NO_COVERAGE].edges_found = 0;
    cases[PROBLEM_NO_FINDS].corpus_found = 0;
    cases[PROBLEM_CRASHES].total_crashes = 7000000;
    cases[PROBLEM_TIMEOUTS].timeout_share = 0.7;
    cases[PROBLEM_LIMITS].total_limits = 100000;
    cases[PROBLEM_UNSTABLE].stability = 60;
    cases[PROBLEM_LOST_TRACE].pt_losses = 1000000;
    cases[PROBLEM_SLOW].execs_per_sec = 20;
    cases[PROBLEM_PLATEAU].last_find = 2000;
    cases[PROBLEM_UNCONFIRMED].unconfirmed_crashes = 1;
    cases[PROBLEM_DIFFERING].differing_inputs = 1;
    strcpy(cases[PROBLEM_FORKS].fork_reason, "threads\033[2J");
    for (int i = 0; i <= PROBLEM_COUNT; i++)
        for (int problem = 0; problem < PROBLEM_COUNT; problem++) {
            AUTO_FREE char *advice = advice_on(problem, &cases[i]);
            assert_int_equal(advice != NULL, problem == i);
            assert_true(!advice || !strchr(advice, '\033'));
        }
}

TEST(a_campaign_that_has_just_resumed_is_not_called_slow)
{
    struct stats stats = healthy();
    stats.running = true;
    stats.execs_ps_last_min = 0;
    assert_null(advice_on(PROBLEM_SLOW, &stats));
}

static bool next_line_starts(int fd, const char *start)
{
    char line[128] = "";
    return read(fd, line, sizeof line - 1) > 0 && strncmp(line, start, strlen(start)) == 0;
}

TEST(long_work_shows_progress)
{
    int ends[2], saved = dup(STDERR_FILENO);
    assert_int_equal(pipe(ends), 0);
    dup2(ends[1], STDERR_FILENO);
    struct progress progress = progress_begin("Running");
    progress.due_ns = 0;
    progress_update(&progress, 500, 2000);
    bool counted = next_line_starts(ends[0], "Running: 500 of 2,000 (25%), about ");

    struct progress_timer timer;
    progress_timer_start(&timer, "Decoding");
    bool timed = next_line_starts(ends[0], "Decoding: ");
    progress_timer_stop(&timer);
    dup2(saved, STDERR_FILENO);
    assert_true(counted && timed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_read_well),
        cmocka_unit_test(lines_break_between_words_and_never_inside_a_character),
        cmocka_unit_test(a_long_history_keeps_its_shape_and_both_ends),
        cmocka_unit_test(text_cannot_become_markup),
        cmocka_unit_test(totals_add_work_but_not_what_is_shared),
        cmocka_unit_test(each_problem_gets_its_advice_and_no_other),
        cmocka_unit_test(a_campaign_that_has_just_resumed_is_not_called_slow),
        cmocka_unit_test(long_work_shows_progress),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
