/* readers.h: watches what each process of a command does with the input, and with the pipes and
 * files through which the input or what is made of it may travel. */
#pragma once
#include <sys/stat.h>

#include "forkserver/lineage.h"
#include "forkserver/route.h"

/* Of a pipe or a regular file. All sockets share one, and anything else has zero. */
struct file_id {
    dev_t device;
    ino_t inode;
};
typedef ARRAY(struct file_id) file_ids;

bool file_ids_have(const file_ids *files, struct file_id file);
bool file_ids_meet(const file_ids *some, const file_ids *others);

/* What one stage does. */
struct reader {
    /* When it first named the input, asked for its size, and read it or gave it another name. */
    size_t touched, measured, took;
    bool opens, reads;
    size_t touched_stdin;
    size_t looked_around; /* when a shell last asked about one of the user's files, or 0 */

    struct file_id stdin_pipe, stdout_pipe; /* as its program starts */
    file_ids outputs;                       /* its standard output and error then */
    file_ids read, written;
    file_ids scripts; /* of what it has read, the files and its standard input */

    /* By the sample's first bytes. */
    bool given_sample; /* in its arguments or environment */
    bool wrote_sample;
};

/* Set the fields above the gap, and leave the rest zero. */
struct readers {
    struct bytes sample; /* what the input file holds */
    struct stat input;

    struct lineage lineage;
    ARRAY(struct reader) all; /* by stage */
    bool has_read;            /* any of them */
};

/* Take note of a stop, as lineage_note() does. */
void readers_note(struct readers *readers, const struct tracee_stop *stop);
void readers_free(struct readers *readers);

/* Whether the system call of this stop names the file `input`, or touches its descriptor. */
bool readers_touches(const struct stat *input, const struct tracee_stop *stop);
/* Whether it could, as it names some file. */
bool readers_names_file(const struct call *call);
