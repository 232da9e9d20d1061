/* cases.h: what the operands of `run` stand for: files, and bugs that a campaign has stored. */
#pragma once
#include "fuzz/crash/bug.h"

struct run_case {
    char *path;      /* of its input */
    struct bug bug;  /* has no report for a mere file */
    bool is_damaged; /* it is a bug's input, but the report cannot be read */
};

struct cases {
    ARRAY(struct run_case) list;
    bool is_batch; /* the operands are not just one input or one bug's own folder */
};

/* A bug's input that is named by itself is a mere file if a target has been given. */
int cases_add(struct cases *cases, const char *operand, bool has_target, struct error *error);
void cases_free(struct cases *cases);
