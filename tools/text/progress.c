#include "tools/text/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tools/text/format.h"
#include "util/alloc.h"
#include "util/clock.h"

#define QUIET_NS  (500 * NS_PER_MS)
#define REDRAW_NS (100 * NS_PER_MS)
#define LOG_NS    (10 * NS_PER_SECOND)

struct progress progress_begin(const char *label)
{
    const char *term = getenv("TERM");
    bool in_place = isatty(STDERR_FILENO) && term && strcmp(term, "dumb") != 0;
    uint64_t now = clock_ns();
    return (struct progress){label, now, now + (in_place ? QUIET_NS : 4 * QUIET_NS), in_place};
}

static char *describe(const char *label, uint64_t done, uint64_t total, uint64_t elapsed_ns)
{
    double elapsed = (double)elapsed_ns / (double)NS_PER_SECOND;
    if (!done)
        return alloc_format("%s: %s so far", label, format_duration((uint64_t)elapsed).text);
    if (done > total)
        return alloc_format("%s: %s after %s", label, format_count(done).text,
                            format_duration((uint64_t)elapsed).text);
    double share = (double)done / (double)total;
    return alloc_format("%s: %s of %s (%d%%), about %s left", label, format_count(done).text,
                        format_count(total).text, (int)(100 * share),
                        format_duration((uint64_t)(elapsed / share - elapsed) + 1).text);
}

/* A line that wraps could not be redrawn. */
static int usable_width(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col - 1 : 79;
}

void progress_update(struct progress *progress, uint64_t done, uint64_t total)
{
    uint64_t now = clock_ns();
    if (now < progress->due_ns)
        return;
    progress->due_ns = now + (progress->in_place ? REDRAW_NS : LOG_NS);
    AUTO_FREE char *line = describe(progress->label, done, total, now - progress->started_ns);
    if (progress->in_place)
        fprintf(stderr, "\r%.*s\033[K", usable_width(), line);
    else
        fprintf(stderr, "%s\n", line);
    progress->drawn = progress->in_place;
}

void progress_clear(struct progress *progress)
{
    if (progress->drawn)
        fputs("\r\033[K", stderr);
    progress->drawn = false;
}

static void *show_time(void *context)
{
    struct progress_timer *timer = context;
    for (struct timespec due;;) {
        clock_gettime(CLOCK_MONOTONIC, &due);
        due.tv_sec++;
        if (sem_clockwait(&timer->finished, CLOCK_MONOTONIC, &due) == 0)
            return NULL;
        progress_update(&timer->progress, 0, 0);
    }
}

void progress_timer_start(struct progress_timer *timer, const char *label)
{
    timer->progress = progress_begin(label);
    sem_init(&timer->finished, false, 0);
    timer->started = pthread_create(&timer->thread, NULL, show_time, timer) == 0;
}

void progress_timer_stop(struct progress_timer *timer)
{
    sem_post(&timer->finished);
    if (timer->started)
        pthread_join(timer->thread, NULL);
    progress_clear(&timer->progress);
}
