/* backlog.h: inputs that wait on disk for a second run, so that no stop or kill loses them. */
#pragma once
#include "fuzz/store/origin.h"
#include "fuzz/store/output.h"

/* One of the waiting shelves. Borrows what it points to. */
struct backlog {
    struct output *output;
    enum shelf shelf;
    const struct notes *notes;
};

/* Add the names of the inputs that wait, oldest first. */
void backlog_list(const struct backlog *backlog, name_list *names);

/* The caller frees `*name`. */
int backlog_add(const struct backlog *backlog, struct bytes input, const struct origin *origin,
                char **name, struct error *error);

/* The caller frees the data. It is NULL if the file cannot be read, which a note then says. */
struct bytes backlog_read(const struct backlog *backlog, const char *name);

/* Only for an input that has been dealt with. */
void backlog_remove(const struct backlog *backlog, const char *name);
