/* readers.h: watches what each program of a command does with the input file, and picks the one in
 * which to take the snapshot. */
#pragma once
#include <sys/stat.h>

#include "forkserver/route.h"

/* Set the fields above the gap, and leave the rest zero. */
struct readers {
    const char *const *argv;
    struct bytes sample; /* what the input file holds */
    struct stat input;

    ARRAY(struct image) images;
    size_t reads; /* how many programs have read the input so far */
    size_t first; /* the first process's program, when the input was first touched */
    bool touched;
    ARRAY(struct file_id) consumed; /* the pipes and files that the first process has read */
};

/* Take note of an exec or a system call. */
void readers_note(struct readers *readers, const struct tracees *tracees,
                  const struct tracee_stop *stop);
void readers_free(struct readers *readers);

/* Fill in the program and the place of `point`. Returns false if nothing has read the input. */
bool readers_choose(const struct readers *readers, enum snapshot_choice choice,
                    struct snapshot_point *point);

/* Whether the system call of this stop names the file `input`, or touches its descriptor. */
bool readers_touches(const struct stat *input, const struct tracee_stop *stop);
/* Whether it could, as it names some file. */
bool readers_names_file(const struct call *call);
