#include "fuzz/mutate/mopt.h"

#include <math.h>
#include <string.h>

#define PILOT_MUTANTS  50000
#define CORE_MUTANTS   500000
#define LEAST_SHARE    0.015 /* about half of an even one */
#define INERTIA_ROUNDS 5000.0

static void normalise(double *shares)
{
    double total = 0;
    for (unsigned i = 0; i < MOPT_OPERATORS; i++)
        total += shares[i];
    for (unsigned i = 0; i < MOPT_OPERATORS; i++)
        shares[i] /= total;
}

/* Move each operator's share towards its own best, and towards its share of all finds. */
static void move_swarm(struct mopt *mopt, struct mopt_swarm *swarm)
{
    double inertia = 0.9 - 0.6 * fmin((double)mopt->rounds / INERTIA_ROUNDS, 1);
    double all_finds = 0;
    for (unsigned i = 0; i < MOPT_OPERATORS; i++)
        all_finds += (double)mopt->finds[i];

    for (unsigned i = 0; i < MOPT_OPERATORS; i++) {
        double *position = &swarm->position[i];
        double yield = (double)swarm->finds[i] / (double)MAX(swarm->uses[i], 1);
        if (yield > swarm->best_yield[i]) {
            swarm->best_yield[i] = yield;
            swarm->best_position[i] = *position;
        }
        double global = all_finds > 0 ? (double)mopt->finds[i] / all_finds : *position;
        swarm->velocity[i] = inertia * swarm->velocity[i] +
                             rng_unit(&mopt->rng) * (swarm->best_position[i] - *position) +
                             rng_unit(&mopt->rng) * (global - *position);
        *position = fmin(fmax(*position + swarm->velocity[i], LEAST_SHARE), 1);
        swarm->uses[i] = swarm->finds[i] = 0;
    }
    normalise(swarm->position);
    swarm->pilot_finds = 0;
}

static void begin_phase(struct mopt *mopt, uint32_t phase)
{
    mopt->phase = phase;
    mopt->left = phase < MOPT_SWARMS ? PILOT_MUTANTS : CORE_MUTANTS;
    mopt->swarm = phase % MOPT_SWARMS;
    for (uint32_t i = 1; phase == MOPT_SWARMS && i < MOPT_SWARMS; i++)
        if (mopt->swarms[i].pilot_finds > mopt->swarms[mopt->swarm].pilot_finds)
            mopt->swarm = i;

    const double *shares = mopt->swarms[mopt->swarm].position;
    unsigned chosen = 0;
    double reach = shares[0];
    for (unsigned slot = 0; slot < MOPT_SLOTS; slot++) {
        while (chosen < MOPT_OPERATORS - 1 && (slot + 0.5) / MOPT_SLOTS > reach)
            reach += shares[++chosen];
        mopt->slots[slot] = (uint8_t)chosen;
    }
}

void mopt_init(struct mopt *mopt, uint64_t random_seed)
{
    memset(mopt, 0, sizeof *mopt);
    mopt->rng.state = random_seed;
    for (unsigned s = 0; s < MOPT_SWARMS; s++) {
        struct mopt_swarm *swarm = &mopt->swarms[s];
        for (unsigned i = 0; i < MOPT_OPERATORS; i++)
            swarm->position[i] = 0.3 + 0.5 * rng_unit(&mopt->rng);
        normalise(swarm->position);
        memcpy(swarm->best_position, swarm->position, sizeof swarm->position);
    }
    begin_phase(mopt, 0);
}

struct mutation mopt_begin(struct mopt *mopt)
{
    if (!mopt->left && mopt->phase == MOPT_SWARMS) {
        for (unsigned s = 0; s < MOPT_SWARMS; s++)
            move_swarm(mopt, &mopt->swarms[s]);
        mopt->rounds++;
    }
    if (!mopt->left)
        begin_phase(mopt, (mopt->phase + 1) % (MOPT_SWARMS + 1));
    mopt->left--;
    return (struct mutation){.swarm = (uint8_t)mopt->swarm};
}

void mopt_credit(struct mopt *mopt, struct mutation mutation)
{
    struct mopt_swarm *swarm = &mopt->swarms[mutation.swarm];
    swarm->pilot_finds += mopt->phase < MOPT_SWARMS;
    for (uint32_t left = mutation.operators; left; left &= left - 1) {
        swarm->finds[__builtin_ctz(left)]++;
        mopt->finds[__builtin_ctz(left)]++;
    }
}

struct bytes mopt_export(const struct mopt *mopt)
{
    return (struct bytes){(const uint8_t *)mopt, offsetof(struct mopt, phase)};
}

static bool is_sound(const struct mopt_swarm *swarm)
{
    for (unsigned i = 0; i < MOPT_OPERATORS; i++)
        if (!(swarm->position[i] > 0 && swarm->position[i] <= 1) ||
            !(fabs(swarm->best_position[i]) <= 1) || !isfinite(swarm->velocity[i]))
            return false;
    return true;
}

bool mopt_restore(struct mopt *mopt, struct bytes learning)
{
    struct mopt restored = *mopt;
    if (learning.size != mopt_export(mopt).size)
        return false;
    memcpy(&restored, learning.data, learning.size);
    for (unsigned s = 0; s < MOPT_SWARMS; s++)
        if (!is_sound(&restored.swarms[s]))
            return false;
    *mopt = restored;
    begin_phase(mopt, 0);
    return true;
}
