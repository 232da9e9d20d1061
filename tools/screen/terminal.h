/* terminal.h: takes over the terminal with ncurses, writes clipped text, and gives it back. */
#pragma once
#include "util/base.h"

enum style {
    STYLE_PLAIN,
    STYLE_FAINT,
    STYLE_STRONG,
    STYLE_ACCENT,
    STYLE_WARNING,
    STYLE_BAD,
};

/* A zeroed terminal has not been taken. */
struct terminal {
    struct screen *screen; /* ncurses' */
    bool active, unusable, colors, unicode;
    int rows, columns;
};

/* Start an empty frame of the window's present size, taking the terminal if need be. False if
 * standard output is no terminal that can show a screen, or this job is in the background. */
bool terminal_begin_frame(struct terminal *terminal);
void terminal_end_frame(void);

/* Write printable text, cut to `width` columns and to the window. Returns the columns used. */
int terminal_put(const struct terminal *terminal, int row, int column, int width, enum style style,
                 const char *text);

/* While we have the terminal, Ctrl-Z waits for this call, which gives it back and then stops. */
void terminal_allow_suspend(struct terminal *terminal);

/* Give the terminal back as it was. A later frame takes it again. */
void terminal_release(struct terminal *terminal);
void terminal_close(struct terminal *terminal);
