/* fuzz_options.h: the fuzz command's flags and variables, and the jobs that they ask for. */
#pragma once
#include "tools/jobs/harness_inputs.h"
#include "tools/jobs/jobs.h"
#include "tools/options/check_options.h"
#include "tools/options/target_options.h"

/* Points into itself, so it must not be copied. */
struct fuzz_options {
    struct target_options target;
    struct check_options checks;
    struct campaign_options campaign; /* what the jobs have in common */
    word_list seeds, dictionaries, foreign;
    struct harness_inputs harness_inputs;
    char *command_line;
    bool fail_on_bug;
    ARRAY(struct job) jobs;
};

/* Exits after --help or a usage error. Free the options even after a failure. */
int fuzz_options_parse(struct fuzz_options *options, int argc, char **argv,
                       void (*print_commands)(FILE *out), struct error *error);
void fuzz_options_free(struct fuzz_options *options);
