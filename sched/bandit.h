/* bandit.h: UCB-V over the property queues. A zeroed bandit has pulled nothing. */
#pragma once
#include "sched/property.h"

struct bandit {
    struct arm {
        double pulls, rewards, squares;
    } arms[PROPERTY_COUNT];
    double pulls;
};

/* The upper confidence bound of an arm that has been pulled. */
double bandit_bound(const struct bandit *bandit, unsigned arm);

/* Of the arms whose bits are set in `open` (not 0), the first that was never pulled, or else the
 * first with the highest bound. */
unsigned bandit_choose(const struct bandit *bandit, uint32_t open);

void bandit_reward(struct bandit *bandit, unsigned arm, double reward);

/* Multiply all sums by `factor`, so that later pulls weigh more. */
void bandit_discount(struct bandit *bandit, double factor);
