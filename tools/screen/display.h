/* display.h: what the fuzz command shows while it runs: the status screen if standard output is a
 * terminal, and plain log lines otherwise. One display serves all the instances of -j N. */
#pragma once
#include "util/error.h"

struct stats;
struct display;

struct display_options {
    const char *const *argv;      /* the target's command, NULL-terminated; borrowed */
    const char *output_directory; /* -o; borrowed */
    bool plain;                   /* log lines even on a terminal (AFL_NO_UI) */
};

/* Touches no terminal yet: the screen opens at the first display_update(), so start-up notes and
 * errors stay in the scrollback, and the process may fork until then. */
struct display *display_open(const struct display_options *options);

/* Restore the terminal, and print again the notes that only the screen has shown. Call it before
 * printing a summary or an error. Takes NULL. */
void display_close(struct display *display);

/* Notes said here are printed as lines or shown on the screen, escaped either way. */
struct notes display_notes(struct display *display);

/* Long work other than fuzzing, such as running the seeds; as progress_update(). */
void display_progress(struct display *display, const char *label, uint64_t done, uint64_t total);

/* Show the present state of `count` instances. Call it at least twice a second once fuzzing has
 * begun; it returns at once unless a redraw is due. Ctrl-C still raises SIGINT. */
void display_update(struct display *display, const struct stats *instances, size_t count);
