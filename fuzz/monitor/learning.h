/* learning.h: keeps what the scheduler and the mutator have learned from one session to the next.
 */
#pragma once
#include "fuzz/mutate/mopt.h"
#include "sched/sched.h"
#include "util/error.h"

/* `directory` is the instance's. */
int learning_save(const char *directory, const struct sched *sched, const struct mopt *mopt,
                  struct error *error);

/* After the seeds have run. What is damaged is passed over with a note. */
void learning_restore(const char *directory, struct sched *sched, struct mopt *mopt,
                      const struct notes *notes);
