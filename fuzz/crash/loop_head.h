/* loop_head.h: the instruction by which a loop is entered. Inputs take different ways round one
 * loop, and all of them pass that. */
#pragma once
#include "props/instruction.h"

struct step {
    uint64_t address;
    struct flow flow;
    bool taken; /* by the loop */
};
typedef ARRAY(struct step) step_list;

/* Add the instructions of a function, whose `code` lies at `address`. */
void loop_head_decode(step_list *steps, struct bytes code, uint64_t address);

/* The step at `address`, or NULL. */
struct step *loop_head_step(const step_list *steps, uint64_t address);

/* Of the steps that are taken, the one nearest to the function's start; NULL if there is none. */
const struct step *loop_head_find(const step_list *steps);

/* Mark as taken the steps from which a way leads to `step` and back. */
void loop_head_take_around(step_list *steps, const struct step *step);
