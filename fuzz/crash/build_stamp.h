/* build_stamp.h: a hash of the files that make up the target for one bug, by which a later session
 * knows whether that has changed. They are those that it starts with, those that its arguments
 * name, and the modules of the bug's report. Only their content counts, so they may move. */
#pragma once
#include <jansson.h>

#include "fuzz/crash/crash_record.h"
#include "util/table.h"

struct build_stamp {
    const struct pins *pins; /* or NULL */
    size_t starting_files;
    struct table hashes; /* by a hash of the path */
};

/* Once `target` has been started. Its pins are borrowed. */
void build_stamp_open(struct build_stamp *stamp, const struct target *target);
void build_stamp_close(struct build_stamp *stamp);

/* Give `report` the `modules` of `program` that are no package's, or on the stack of `crash`. */
void build_stamp_note_modules(const struct build_stamp *stamp, const struct crash *crash,
                              const struct program *program, json_t *report);

/* Never 0. */
uint64_t build_stamp_of(struct build_stamp *stamp, const json_t *report, const char *const *argv);

/* The module of the report's place, if it is gone with none of its name in its place; or NULL. */
const char *build_stamp_missing_module(const struct build_stamp *stamp, const json_t *report);
