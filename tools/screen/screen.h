/* screen.h: lays out the status screen. Everything fits in 80 by 24; a larger window gets a larger
 * chart, and a smaller one loses the chart and then the queues. */
#pragma once
#include "fuzz/store/stats.h"
#include "tools/screen/terminal.h"
#include "tools/summary/history.h"

/* All text is printable. */
struct screen_content {
    const char *command;
    const struct stats *totals;
    size_t instances, running;
    const struct history *edges;
    const char *message; /* the two or three lines at the bottom */
    enum style message_style;
};

void screen_draw(const struct terminal *terminal, const struct screen_content *content);
