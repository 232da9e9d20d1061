/* subject.h: the command whose coverage is measured: one that the user gives, or a campaign's. */
#pragma once
#include "forkserver/command.h"
#include "fuzz/store/instances.h"
#include "tools/options/target_options.h"

/* Points into itself, so it must not move. */
struct subject {
    struct target_options options;
    char *directory;     /* where it runs; NULL for the present one */
    bool was_unconfined; /* the campaign had --no-sandbox */

    struct instance_target *stored;
    bool is_running;        /* the campaign */
    const char *input_file; /* the campaign's -f, or NULL */
    bool is_prepared;
    int failure; /* 0, or why a loaded one cannot run */
    struct error cause;
    string_list arguments, words, variables, first_inputs; /* for the options to point to */
};

/* The command of an instance, with its variables and target options, or NULL if it does not say.
 * The target options among the NULL-terminated `overrides` come last. Only they can turn off the
 * sandbox, since the instance may come from anywhere. Nothing is run yet. */
struct subject *subject_load(const struct instance *instance, const char *const *overrides);

/* Call `work` in the subject's directory, unless it cannot run. */
typedef int subject_work(void *context, struct error *error);
int subject_visit(struct subject *subject, subject_work *work, void *context, struct error *error);

/* The resolved path of the file that the command names, or NULL. The caller frees it. */
char *subject_program(const struct subject *subject);

/* For a loaded one, or NULL. */
void subject_free(struct subject *subject);
