#include "tools/screen/display.h"

#include <stdio.h>
#include <string.h>

#include "tools/screen/screen.h"
#include "tools/summary/advice.h"
#include "tools/summary/overview.h"
#include "tools/summary/totals.h"
#include "tools/text/format.h"
#include "tools/text/progress.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/table.h"
#include "util/text.h"

#define REDRAW_NS      (400 * NS_PER_MS)
#define NOTE_NS        (15 * NS_PER_SECOND) /* how long the screen shows a note */
#define ADVICE_SECONDS 8                    /* and each piece of advice, in turn */
#define LOG_LEAST_NS   (5 * NS_PER_SECOND)
#define LOG_MOST_NS    (60 * NS_PER_SECOND)
#define HELD_LIMIT     100

struct display {
    struct display_options options;
    char *command, *directory; /* as shell words */
    struct terminal terminal;
    struct progress progress;
    struct history edges;
    ARRAY(char *) held; /* the notes that only the screen has shown, the last HELD_LIMIT */
    uint64_t first_update_ns, redraw_due_ns, log_due_ns, note_due_ns;
    bool advised[PROBLEM_COUNT]; /* in the log */
    bug_list bugs;
    struct table logged_bugs; /* by signature */
    uint64_t claimed_bugs;    /* the sum of the instances' counts when `bugs` was read */
};

struct display *display_open(const struct display_options *options)
{
    struct display *display = alloc_zeroed(1, sizeof *display);
    display->options = *options;
    display->command = text_shell_command(options->argv);
    display->directory = text_shell_word(options->output_directory);
    return display;
}

void display_close(struct display *display)
{
    if (!display)
        return;
    progress_clear(&display->progress);
    terminal_close(&display->terminal);
    array_each (note, &display->held) {
        say_note("%s", *note);
        free(*note);
    }
    array_free(&display->held);
    bug_list_free(&display->bugs);
    table_free(&display->logged_bugs);
    free(display->command);
    free(display->directory);
    free(display);
}

static void take_note(void *context, const char *line)
{
    struct display *display = context;
    if (!display->terminal.active) {
        progress_clear(&display->progress);
        say_note("%s", line);
        return;
    }
    if (display->held.count == HELD_LIMIT) {
        free(display->held.items[0]);
        memmove(display->held.items, display->held.items + 1,
                --display->held.count * sizeof *display->held.items);
    }
    array_push(&display->held, text_printable(line));
    display->note_due_ns = clock_ns() + NOTE_NS;
}

struct notes display_notes(struct display *display)
{
    return (struct notes){take_note, display};
}

void display_progress(struct display *display, const char *label, uint64_t done, uint64_t total)
{
    if (display->terminal.active)
        return;
    if (display->progress.label != label) {
        progress_clear(&display->progress);
        display->progress = progress_begin(label);
    }
    progress_update(&display->progress, done, total);
}

static char *directory_of(const struct display *display, const struct stats *instance)
{
    return alloc_format("%s/%s", display->options.output_directory, instance->name);
}

/* A resumed campaign's chart goes on from where it was. */
static void recall_edges(struct display *display, const struct stats *instance)
{
    AUTO_FREE char *directory = directory_of(display, instance);
    plot_rows rows = {0};
    stats_read_plot(&rows, directory);
    array_each (row, &rows)
        history_add(&display->edges, (double)row->run_time, (double)row->edges_found);
    array_free(&rows);
}

/* run_time has only whole seconds, and the chart's first columns are shorter than that. */
static void record_edges(struct display *display, const struct stats *totals)
{
    double next = history_end(&display->edges) + (double)REDRAW_NS / (double)NS_PER_SECOND;
    double second = (double)totals->run_time;
    history_add(&display->edges, MIN(MAX(next, second), second + 1), (double)totals->edges_found);
}

/* Several instances may have found one bug, and only their records can tell. */
static void reload_bugs(struct display *display, const struct stats *instances, size_t count)
{
    bug_list_free(&display->bugs);
    display->bugs = (bug_list){0};
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *directory = directory_of(display, &instances[i]);
        bug_list_load(&display->bugs, directory, BUG_FOLDER);
    }
    bug_list_take_fixed(&display->bugs, NULL);
}

static char *advice_in_turn(const struct stats *totals)
{
    ARRAY(char *) all = {0};
    for (int problem = 0; problem < PROBLEM_COUNT; problem++) {
        char *advice = advice_on(problem, totals);
        if (advice)
            array_push(&all, advice);
    }
    char *chosen = NULL;
    if (all.count)
        chosen = alloc_format("%s", all.items[totals->run_time / ADVICE_SECONDS % all.count]);
    array_each (advice, &all)
        free(*advice);
    array_free(&all);
    return chosen;
}

static char *choose_message(const struct display *display, const struct stats *totals,
                            enum style *style)
{
    *style = STYLE_STRONG;
    if (clock_ns() < display->note_due_ns)
        return alloc_format("%s", display->held.items[display->held.count - 1]);
    *style = STYLE_WARNING;
    char *advice = advice_in_turn(totals);
    if (advice)
        return advice;
    *style = STYLE_PLAIN;
    if (!display->bugs.count)
        return alloc_format("All is well. Ctrl-C stops, and the same command resumes.");
    AUTO_FREE char *title = overview_bug_title(&display->bugs.items[display->bugs.count - 1]);
    return alloc_format("Latest bug: %s. To reproduce it, see 'slime-pt status %s'. Ctrl-C stops, "
                        "and the same command resumes.",
                        title, display->directory);
}

static void draw(struct display *display, const struct stats *totals, size_t running, size_t count)
{
    struct screen_content content = {display->command, totals, count, running, &display->edges};
    AUTO_FREE char *message = choose_message(display, totals, &content.message_style);
    content.message = message;
    screen_draw(&display->terminal, &content);
    terminal_end_frame();
}

/* The lines grow rarer as the campaign goes on, but news is told at once. */
static void log_lines(struct display *display, const struct stats *totals, uint64_t now)
{
    for (int problem = 0; problem < PROBLEM_COUNT; problem++) {
        AUTO_FREE char *advice = display->advised[problem] ? NULL : advice_on(problem, totals);
        if (advice)
            say_note("%s", advice);
        display->advised[problem] |= advice != NULL;
    }
    array_each (bug, &display->bugs) {
        if ((*table_slot(&display->logged_bugs, bug->current_signature ?: bug->signature))++)
            continue;
        AUTO_FREE char *title = overview_bug_title(bug);
        printf("[%s] bug: %s\n", format_duration(totals->run_time).text, title);
        display->log_due_ns = now;
    }
    if (now < display->log_due_ns)
        return;
    display->log_due_ns =
        now + MIN(MAX((now - display->first_update_ns) / 4, LOG_LEAST_NS), LOG_MOST_NS);
    double speed = totals->execs_ps_now > 0 ? totals->execs_ps_now : totals->execs_per_sec;
    printf("[%s] %s execs (%s/s), %s, %s, %s, %s, stability %.1f%%, %s\n",
           format_duration(totals->run_time).text, format_rounded((double)totals->execs_done).text,
           format_rounded(speed).text, format_plural(totals->edges_found, "edge").text,
           format_plural(totals->corpus_count, "input").text,
           format_plural(totals->unique_bugs, "bug").text,
           format_plural(totals->saved_hangs, "hang").text, totals->stability, totals->slime_stage);
    fflush(stdout);
}

void display_update(struct display *display, const struct stats *instances, size_t count)
{
    terminal_allow_suspend(&display->terminal);
    uint64_t now = clock_ns();
    if (now < display->redraw_due_ns || !count)
        return;
    display->redraw_due_ns = now + REDRAW_NS;
    progress_clear(&display->progress);
    if (!display->first_update_ns) {
        display->first_update_ns = now;
        recall_edges(display, instances);
    }
    struct stats totals = totals_of(instances, count);
    record_edges(display, &totals);
    if (display->claimed_bugs != totals.unique_bugs)
        reload_bugs(display, instances, count);
    display->claimed_bugs = totals.unique_bugs;
    totals.unique_bugs = display->bugs.count;

    size_t running = 0;
    for (size_t i = 0; i < count; i++)
        running += instances[i].running;
    if (!display->options.plain && terminal_begin_frame(&display->terminal))
        draw(display, &totals, running, count);
    else
        log_lines(display, &totals, now);
}
