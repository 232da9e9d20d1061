/* replay.h: runs inputs, and gives their edges the ids of a program that outlasts the runs. */
#pragma once
#include "props/counts.h"
#include "tools/coverage/subject.h"

/* `hits` are in no order, and last for the call. */
typedef void replay_handler(void *context, const struct listed_input *file, struct hits hits);

struct replay {
    struct subject *subject;
    const input_list *files; /* with absolute paths; not empty */
    struct program *program;
    replay_handler *handler;
    void *context;
};

/* Run each file as a campaign does, from the snapshot on, beginning with the first. */
int replay_all(const struct replay *replay, struct error *error);

/* Run only the first, from the very start of the program that reads it. */
int replay_from_start(const struct replay *replay, struct error *error);
