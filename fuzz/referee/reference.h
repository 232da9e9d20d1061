/* reference.h: a plain run, as the measure for the fuzzer's run of the same input. */
#pragma once
#include "forkserver/executor.h"

/* How far two runs are alike. Each level includes those before it. */
enum likeness {
    ALIKE_IN_NOTHING,
    ALIKE_IN_ENDING,
    ALIKE_IN_WORDS, /* their output differs at most in digits and spacing */
    ALIKE_IN_ALL,
};

struct reference {
    struct run_result result;
    enum likeness tells;   /* the most on which it is evidence */
    int exit_code;         /* of a crash that ended with an exit; else -1 */
    bool false_alarm;      /* it exited, after something that the fuzzer takes for a crash */
    bool started_programs; /* besides the first */
    bool lost_reader;      /* it exited, after a wrapper such as head had stopped reading */
};

/* Run `input` as the target of `options` is, following the program of `point` under `chance`.
 * With `perturbed` it gets other addresses and process ids. */
int reference_run(struct reference *reference, const struct executor_options *options,
                  const struct snapshot_point *point, uint64_t chance, bool perturbed,
                  struct bytes input, struct error *error);

enum likeness reference_likeness(const struct reference *reference, const struct run_result *run);
