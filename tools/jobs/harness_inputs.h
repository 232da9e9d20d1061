/* harness_inputs.h: gives a campaign on a harness the dictionary and the seeds that lie beside it.
 */
#pragma once
#include "tools/options/harness_settings.h"

/* Owns its strings. */
struct harness_inputs {
    char *dictionary; /* NULL if there is none that can be used */
    char *seeds;      /* the same; a directory under the campaign's */
};

/* `root` is the campaign's directory, or NULL if it needs no seeds. */
void harness_inputs_find(struct harness_inputs *inputs, const struct harness_settings *settings,
                         const char *root);
void harness_inputs_free(struct harness_inputs *inputs);
