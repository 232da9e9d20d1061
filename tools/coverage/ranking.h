/* ranking.h: the functions that a reader should see first. */
#pragma once
#include "props/coverage.h"

struct ranked {
    const struct module *module;
    const struct function_coverage *function;
    uint64_t weight;
};
typedef ARRAY(struct ranked) ranked_list;

/* The caller frees each list. */

/* The functions of all modules that were never reached, the largest first. */
ranked_list ranking_unreached(const struct coverage *coverage);
/* Those of one module that were, with the most uncovered blocks first. */
ranked_list ranking_reached(const struct module_coverage *module);
/* Those with anything that the other inputs do not reach, with most of it first. */
ranked_list ranking_only(const struct module_coverage *module);
