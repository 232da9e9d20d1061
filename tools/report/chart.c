#include "tools/report/chart.h"

#include <math.h>

#include "tools/report/html.h"
#include "tools/text/format.h"

/* The plot's edges, in a picture of 520 by 230. */
#define LEFT   48.0
#define RIGHT  496.0
#define TOP    10.0
#define BOTTOM 204.0

#define MOST_TICKS 5

/* 1, 2 or 5 times a power of ten. */
static double value_step(double top)
{
    double unit = pow(10, floor(log10(MAX(top / MOST_TICKS, 1))));
    double needed = top / MOST_TICKS / unit;
    return unit * (needed <= 1 ? 1 : needed <= 2 ? 2 : needed <= 5 ? 5 : 10);
}

static double time_step(double end)
{
    static const double steps[] = {1,   2,   5,    10,   15,   30,    60,   120,
                                   300, 600, 1800, 3600, 7200, 21600, 43200};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (end <= MOST_TICKS * steps[i])
            return steps[i];
    return 86400 * value_step(end / 86400);
}

static double x_of(double share)
{
    return LEFT + share * (RIGHT - LEFT);
}

static double y_of(double share)
{
    return BOTTOM - share * (BOTTOM - TOP);
}

static void print_axes(FILE *out, double end, double top, double step)
{
    for (int i = 0; i * step <= top; i++) {
        double y = y_of(i * step / top);
        html_print(out, "<path class=grid d='M%.1f %.1fH%.1f'/>", LEFT, y, RIGHT);
        html_print(out, "<text x='%.1f' y='%.1f' text-anchor='end'>%s</text>", LEFT - 8, y + 4,
                   format_rounded(i * step).text);
    }
    double tick = time_step(end);
    for (int i = 0; i * tick <= end; i++)
        html_print(out, "<text x='%.1f' y='%.1f' text-anchor='middle'>%s</text>",
                   x_of(i * tick / end), BOTTOM + 20, format_duration((uint64_t)(i * tick)).text);
}

static void print_points(FILE *out, const struct history *history, double end, double top)
{
    for (size_t i = 0; i < history->count; i++)
        html_print(out, "%.1f,%.1f ", x_of(history->slots[i].seconds / end),
                   y_of(history->slots[i].value / top));
}

void chart_print(FILE *out, const char *title, const struct history *history)
{
    double end = MAX(history_end(history), 1), most = 1;
    for (size_t i = 0; i < history->count; i++)
        most = MAX(most, history->slots[i].value);
    double step = value_step(most), top = ceil(most / step) * step;

    html_print(out, "<figure><figcaption>%s</figcaption>", title);
    html_print(out, "<svg viewBox='0 0 520 230' role='img' aria-label='%s'>", title);
    print_axes(out, end, top, step);
    html_print(out, "<polygon points='%.1f,%.1f ", x_of(history->slots[0].seconds / end), BOTTOM);
    print_points(out, history, end, top);
    html_print(out, "%.1f,%.1f'/><polyline points='", x_of(history_end(history) / end), BOTTOM);
    print_points(out, history, end, top);
    html_print(out, "'/></svg></figure>\n");
}
