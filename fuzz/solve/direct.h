/* direct.h: meets one comparison by one change. */
#pragma once
#include "fuzz/solve/work.h"

/* Offer inputs that meet the task's goal, and fill in the task. `*hint` is where to look first, and
 * becomes the end of the field that was found. */
void direct_try(struct seed_work *work, struct task *task, size_t *hint);

/* Make the patch that most likely meets a goal through this field. */
bool direct_best_patch(const struct goal *goal, const struct field *field, size_t input_size,
                       struct patch *patch);
