/* subject.h: the command whose coverage is measured: one that the user gives, or a campaign's. */
#pragma once
#include "forkserver/command.h"
#include "fuzz/store/instances.h"
#include "tools/options/target_options.h"

/* Points into itself, so it must not move. */
struct subject {
    struct target_options options;
    const char *directory; /* where it runs; NULL for the present one */
    bool was_unconfined;   /* the campaign had --no-sandbox */

    struct instance_target *stored;
    int failure; /* 0, or why a loaded one cannot run */
    struct error cause;
    string_list words, variables, first_inputs; /* for the options to point to */
};

/* The command of an instance, with its variables and target options, or NULL if it does not say.
 * The target options among the NULL-terminated `overrides` come last. Only they can turn off the
 * sandbox, since the instance may come from anywhere. */
struct subject *subject_load(const char *instance_directory, const char *const *overrides);

/* Call `work` in the subject's directory, unless it cannot run. */
typedef int subject_work(void *context, struct error *error);
int subject_visit(const struct subject *subject, subject_work *work, void *context,
                  struct error *error);

/* For a loaded one, or NULL. */
void subject_free(struct subject *subject);
