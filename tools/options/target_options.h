/* target_options.h: the flags and AFL_* variables shared by every command that runs the target. */
#pragma once
#include "forkserver/server/service.h"
#include "fuzz/run/tracing.h"
#include "fuzz/store/listing.h"
#include "tools/options/entry_state.h"
#include "tools/options/harness_settings.h"
#include "util/clock.h"

/* For one run, in commands other than fuzzing, when -t is not given. */
#define DEFAULT_TIMEOUT_NS (5 * NS_PER_SECOND)

/* Points into itself, so it must not be copied. */
struct target_options {
    struct target target;
    enum tracer_choice tracer;
    enum reset_mode reset;
    uint64_t timeout_ns; /* -t, or DEFAULT_TIMEOUT_NS */
    bool timeout_given;
    uint64_t chance;          /* --chance, or CHANCE_REAL */
    word_list modules;        /* --module; `items` suits program_create() */
    struct entry_state entry; /* a command may set its first two fields before it finishes */
    struct harness_settings harness;
    char port[SERVICE_TEXT_SIZE]; /* a server's, as chosen */

    word_list environment; /* owns its strings */
    struct flag flags[20];
};

/* Give `options` their defaults, and return the group of flags that changes them. */
struct flag_group target_options_group(struct target_options *options);

/* After parsing: complete `options->target` from its command and from the environment. */
int target_options_finish(struct target_options *options, const char *const *argv,
                          struct error *error);

/* The chance value for the input at `path`: that of --chance, its own, or else CHANCE_REAL. */
uint64_t target_options_chance(const struct target_options *options, const char *path);
/* Let --chance take the place of the values of `files`. */
void target_options_set_chances(const struct target_options *options, input_list *files);

void target_options_free(struct target_options *options);
