#include "tools/screen/terminal.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

static const struct {
    attr_t attribute;
    short color;
} styles[] = {
    [STYLE_PLAIN] = {A_NORMAL, -1},
    [STYLE_FAINT] = {A_DIM, -1},
    [STYLE_STRONG] = {A_BOLD, -1},
    [STYLE_ACCENT] = {A_NORMAL, COLOR_GREEN},
    [STYLE_WARNING] = {A_BOLD, COLOR_YELLOW},
    [STYLE_BAD] = {A_BOLD, COLOR_RED},
};

static void mask_suspend(int how)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTSTP);
    sigprocmask(how, &set, NULL);
}

/* ncurses' own signal handlers would interrupt the fuzzer's waits, and redraw from the background.
 * It leaves SIGTSTP alone for good if it finds it ignored. */
static SCREEN *new_screen_without_handlers(void)
{
    sighandler_t suspend = signal(SIGTSTP, SIG_IGN);
    SCREEN *screen = newterm(NULL, stdout, stdin);
    signal(SIGTSTP, suspend);
    signal(SIGWINCH, SIG_DFL);
    return screen;
}

static bool open_screen(struct terminal *terminal)
{
    setlocale(LC_CTYPE, "");
    terminal->unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    terminal->screen = new_screen_without_handlers();
    if (!terminal->screen)
        return false;
    if (!tigetstr("cup")) {
        endwin();
        return false;
    }
    const char *no_color = getenv("NO_COLOR");
    terminal->colors = !(no_color && *no_color) && has_colors() && start_color() == OK &&
                       use_default_colors() == OK;
    for (size_t i = 1; terminal->colors && i < COUNT_OF(styles); i++)
        init_pair((short)i, styles[i].color, -1);
    typeahead(-1);
    leaveok(stdscr, true);
    curs_set(0);
    return true;
}

bool terminal_begin_frame(struct terminal *terminal)
{
    /* A terminal that is not our controlling one, as after setsid, has no foreground to wait for.
     */
    pid_t foreground = tcgetpgrp(STDOUT_FILENO);
    if (terminal->unusable || !isatty(STDOUT_FILENO) || (foreground > 0 && foreground != getpgrp()))
        return false;
    fflush(stdout);
    if (!terminal->screen && !open_screen(terminal)) {
        terminal->unusable = true;
        return false;
    }
    if (!terminal->active)
        mask_suspend(SIG_BLOCK);
    terminal->active = true;

    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && is_term_resized(size.ws_row, size.ws_col))
        resizeterm(size.ws_row, size.ws_col);
    getmaxyx(stdscr, terminal->rows, terminal->columns);
    erase();
    return true;
}

void terminal_end_frame(void)
{
    refresh();
}

int terminal_put(const struct terminal *terminal, int row, int column, int width, enum style style,
                 const char *text)
{
    if (move(row, column) == ERR)
        return 0;
    attr_set(styles[style].attribute, terminal->colors ? (short)style : 0, NULL);
    width = MIN(width, terminal->columns - column);
    int used = 0;
    for (size_t left = strlen(text); left;) {
        wchar_t wide;
        size_t length = mbrtowc(&wide, text, left, &(mbstate_t){0});
        if (length > left || wcwidth(wide) < 0)
            wide = L'?', length = length > left ? 1 : length;
        if (used + wcwidth(wide) > width)
            break;
        addnwstr(&wide, 1);
        used += wcwidth(wide), text += length, left -= length;
    }
    return used;
}

void terminal_allow_suspend(struct terminal *terminal)
{
    sigset_t pending;
    if (terminal->active && sigpending(&pending) == 0 && sigismember(&pending, SIGTSTP))
        terminal_release(terminal);
}

void terminal_release(struct terminal *terminal)
{
    if (!terminal->active)
        return;
    endwin();
    terminal->active = false;
    mask_suspend(SIG_UNBLOCK);
}

void terminal_close(struct terminal *terminal)
{
    terminal_release(terminal);
    if (terminal->screen)
        delscreen(terminal->screen);
    *terminal = (struct terminal){0};
}
