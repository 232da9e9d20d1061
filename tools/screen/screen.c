#include "tools/screen/screen.h"

#include <math.h>
#include <string.h>

#include "sched/property.h"
#include "tools/summary/totals.h"
#include "tools/text/format.h"
#include "util/alloc.h"

#define PANELS       3
#define PANEL_LIMIT  36 /* columns */
#define FIGURE_ROWS  6  /* these counts include each part's heading */
#define QUEUE_ROWS   8
#define MESSAGE_ROWS 4
#define CHART_LEAST  3
#define FINDS_WIDTH  6
#define NAME_WIDTH   13

struct area {
    const struct terminal *terminal;
    int row, column, width;
};

static struct area panel(const struct terminal *terminal, int row, int index)
{
    int width = MIN(terminal->columns / PANELS, PANEL_LIMIT);
    return (struct area){terminal, row, 1 + index * (width + (width < PANEL_LIMIT)), width - 2};
}

static struct area whole_row(const struct terminal *terminal, int row)
{
    return (struct area){terminal, row, 1, terminal->columns - 2};
}

/* Write at the left of the area, and return what remains of it. */
static struct area put_left(struct area area, enum style style, const char *text)
{
    int used = terminal_put(area.terminal, area.row, area.column, area.width, style, text);
    area.column += used;
    area.width -= used;
    return area;
}

/* The same at the right, for ASCII text, which takes at least `width` columns. */
static struct area put_right(struct area area, int width, enum style style, const char *text)
{
    int length = MIN((int)strlen(text), MAX(area.width, 0));
    terminal_put(area.terminal, area.row, area.column + area.width - length, length, style, text);
    area.width -= MAX(length, width);
    return area;
}

static void draw_heading(struct area area, const char *title, const char *detail)
{
    area = put_left(area, STYLE_ACCENT, title);
    area = put_left(area, STYLE_PLAIN, detail);
    area = put_left(area, STYLE_PLAIN, *title ? " " : "");
    for (int i = area.width; i > 0; i--)
        area = put_left(area, STYLE_FAINT, area.terminal->unicode ? "─" : "-");
}

/* Each call takes the next row. */
static void draw_figure(struct area *area, const char *label, enum style style, const char *value)
{
    area->row++;
    put_left(put_right(*area, (int)strlen(value) + 1, style, value), STYLE_PLAIN, label);
}

static void draw_since(struct area *area, const char *label, const struct stats *stats,
                       uint64_t then)
{
    AUTO_FREE char *ago =
        alloc_format("%s ago", format_duration(totals_seconds_since(stats, then)).text);
    draw_figure(area, label, STYLE_STRONG, then ? ago : "none yet");
}

static void draw_speed(struct area area, const struct stats *stats)
{
    draw_heading(area, "Speed", "");
    draw_figure(&area, "execs/s now", STYLE_STRONG, format_count(stats->execs_ps_now).text);
    draw_figure(&area, "execs/s overall", STYLE_STRONG, format_count(stats->execs_per_sec).text);
    draw_figure(&area, "executions", STYLE_STRONG, format_rounded(stats->execs_done).text);
    draw_figure(&area, "tracer", STYLE_STRONG, stats->tracer);
    draw_figure(&area, "reset", STYLE_STRONG, stats->reset);
}

static void draw_coverage(struct area area, const struct stats *stats)
{
    AUTO_FREE char *stability = alloc_format("%.1f%%", floor(10 * stats->stability) / 10);
    draw_heading(area, "Coverage", "");
    draw_figure(&area, "edges", STYLE_STRONG, format_count(stats->edges_found).text);
    draw_figure(&area, "inputs", STYLE_STRONG, format_count(stats->corpus_count).text);
    draw_since(&area, "last find", stats, stats->last_find);
    draw_figure(&area, "cycles", STYLE_STRONG, format_count(stats->cycles_done).text);
    draw_figure(&area, "stability", STYLE_STRONG, stability);
}

static void draw_findings(struct area area, const struct stats *stats)
{
    draw_heading(area, "Findings", "");
    draw_figure(&area, "unique bugs", stats->unique_bugs ? STYLE_BAD : STYLE_STRONG,
                format_count(stats->unique_bugs).text);
    draw_figure(&area, "saved crashes", STYLE_STRONG, format_count(stats->saved_crashes).text);
    draw_since(&area, "last crash", stats, stats->last_crash);
    draw_figure(&area, "saved hangs", STYLE_STRONG, format_count(stats->saved_hangs).text);
    draw_figure(&area, "over limits", STYLE_STRONG, format_count(stats->saved_limits).text);
}

static void draw_title(struct area area, const struct screen_content *content)
{
    struct formatted time = format_duration(content->totals->run_time);
    AUTO_FREE char *state = content->instances == 1
                                ? alloc_format("  %s", time.text)
                                : alloc_format("  %zu of %zu instances running, %s",
                                               content->running, content->instances, time.text);
    bool short_handed = content->running < content->instances;
    area = put_left(area, STYLE_ACCENT, "slime-pt  ");
    area = put_right(area, 0, short_handed ? STYLE_WARNING : STYLE_STRONG, state);
    put_left(area, STYLE_STRONG, content->command);
}

/* The axis starts at the first sample, so that growth shows on top of a large base. */
static void draw_chart(struct area area, int height, const struct history *edges)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const ascii[] = {" ", "_", "_", ".", ".", "o", "o", "#", "#"};
    double end = history_end(edges);
    double low = history_at(edges, 0), high = MAX(history_at(edges, end), low);
    draw_heading(area, "Edges over time", "");

    int margin = (int)strlen(format_count(high).text) + 1;
    struct area label = {area.terminal, area.row + height, area.column, margin - 1};
    put_right(label, 0, STYLE_PLAIN, format_count(low).text);
    label.row = area.row + 1;
    put_right(label, 0, STYLE_PLAIN, format_count(high).text);

    int width = area.width - margin;
    for (int x = 0; x < width; x++) {
        double value = history_at(edges, end * (x + 1) / width);
        int eighths = 1 + (int)((value - low) / MAX(high - low, 1) * (8 * height - 1));
        for (int y = 0; y < height && eighths > 8 * y; y++)
            terminal_put(area.terminal, area.row + height - y, area.column + margin + x, 1,
                         STYLE_ACCENT,
                         (area.terminal->unicode ? blocks : ascii)[MIN(eighths - 8 * y, 8)]);
    }
}

static void draw_queue_row(struct area area, enum style style, const char *name, const char *pulls,
                           const char *finds)
{
    area = put_right(area, FINDS_WIDTH, style, finds);
    area = put_right(area, (int)strlen(pulls) + 1, style, pulls);
    /* A name that is too long loses its last word. */
    const char *cut = (int)strlen(name) > MAX(area.width, NAME_WIDTH) ? strrchr(name, '_') : NULL;
    area.width = cut ? MIN(area.width, (int)(cut - name)) : area.width;
    put_left(area, style, name);
}

static void draw_queues(const struct terminal *terminal, int row, const struct stats *stats)
{
    AUTO_FREE char *detail = alloc_format(
        " %s, %s, %s", stats->slime_stage, format_plural(stats->slime_pulls, "pull").text,
        format_plural(stats->slime_replacements, "replacement").text);
    draw_heading(whole_row(terminal, row), "SLIME", detail);
    for (int i = 0; i < PANELS; i++)
        draw_queue_row(panel(terminal, row + 1, i), STYLE_FAINT, "queue", "pulls", "finds");

    const int rows = QUEUE_ROWS - 2;
    bool pulling = strcmp(stats->slime_stage, "exploitation") == 0;
    for (int i = 0; i < STATS_QUEUES; i++) {
        struct area area = panel(terminal, row + 2 + i % rows, i / rows);
        bool current = pulling && stats->slime_queue == (uint64_t)i;
        if (current)
            terminal_put(terminal, area.row, area.column - 1, 1, STYLE_ACCENT, ">");
        draw_queue_row(area, current ? STYLE_ACCENT : STYLE_PLAIN, property_name(i),
                       format_rounded(stats->slime_queue_pulls[i]).text,
                       format_rounded(stats->slime_queue_finds[i]).text);
    }
}

static void draw_message(struct area area, enum style style, const char *text)
{
    draw_heading(area, "", "");
    while (*text && area.width > 0 && ++area.row < area.terminal->rows) {
        size_t length = format_line_length(text, area.width);
        AUTO_FREE char *line = alloc_copy(text, length);
        put_left(area, style, line);
        text += length + (text[length] == ' ');
    }
}

void screen_draw(const struct terminal *terminal, const struct screen_content *content)
{
    draw_title(whole_row(terminal, 0), content);
    draw_speed(panel(terminal, 1, 0), content->totals);
    draw_coverage(panel(terminal, 1, 1), content->totals);
    draw_findings(panel(terminal, 1, 2), content->totals);

    int row = 1 + FIGURE_ROWS, spare = terminal->rows - row - MESSAGE_ROWS;
    int queue_rows = spare >= QUEUE_ROWS ? QUEUE_ROWS : 0, chart_rows = spare - queue_rows;
    if (chart_rows >= CHART_LEAST) {
        draw_chart(whole_row(terminal, row), chart_rows - 1, content->edges);
        row += chart_rows;
    }
    if (queue_rows)
        draw_queues(terminal, row, content->totals);
    draw_message(whole_row(terminal, row + queue_rows), content->message_style, content->message);
}
