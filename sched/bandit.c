#include "sched/bandit.h"

#include <math.h>

double bandit_bound(const struct bandit *bandit, unsigned arm)
{
    const struct arm *sums = &bandit->arms[arm];
    double mean = sums->rewards / sums->pulls;
    /* Rounding and discounts can take either of these below zero. */
    double variance = fmax(0, sums->squares / sums->pulls - mean * mean);
    double doubt = fmax(0, log(bandit->pulls)) / sums->pulls;
    return mean + sqrt(2 * variance * doubt) + 3 * doubt;
}

unsigned bandit_choose(const struct bandit *bandit, uint32_t open)
{
    unsigned best = 0;
    double best_bound = -1;
    for (unsigned arm = 0; arm < PROPERTY_COUNT; arm++) {
        if (!(open >> arm & 1))
            continue;
        if (bandit->arms[arm].pulls == 0)
            return arm;
        double bound = bandit_bound(bandit, arm);
        if (bound > best_bound) {
            best = arm;
            best_bound = bound;
        }
    }
    return best;
}

void bandit_reward(struct bandit *bandit, unsigned arm, double reward)
{
    bandit->arms[arm].pulls++;
    bandit->arms[arm].rewards += reward;
    bandit->arms[arm].squares += reward * reward;
    bandit->pulls++;
}

void bandit_discount(struct bandit *bandit, double factor)
{
    for (unsigned arm = 0; arm < PROPERTY_COUNT; arm++) {
        bandit->arms[arm].pulls *= factor;
        bandit->arms[arm].rewards *= factor;
        bandit->arms[arm].squares *= factor;
    }
    bandit->pulls *= factor;
}
