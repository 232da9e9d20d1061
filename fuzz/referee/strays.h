/* strays.h: the snapshot point and the choice of what to trace come from one sample. Another input
 * may start a program that the snapshot leaves out, as in `a "$1" && b "$1"`, or have a shell or a
 * utility parse it that is not traced. */
#pragma once
#include "fuzz/referee/rig.h"
#include "fuzz/store/listing.h"

/* Watch a run of `input`. If it strays so, say it, tell the rig's target of any new parser, and set
 * `*mode` to the one in which to open the rig anew; else to NULL. */
int strays_check(struct rig *rig, struct bytes input, const struct mode **mode,
                 const struct notes *notes, struct error *error);

/* The program writes without end, and only a wrapper such as head stops it. Say so, and return the
 * mode that takes the wrapper in, if there is one. */
const struct mode *strays_include_reader(const struct rig *rig, const struct notes *notes);

/* A wrapper may go by the exit status of its program. If the rig has one, check the first of
 * `files` with each status, and move the rig as they need. */
int strays_check_files(struct rig *rig, const input_list *files, const struct notes *notes,
                       struct error *error);
