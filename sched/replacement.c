#include "sched/replacement.h"

#define REPLACEMENT_AGE 2    /* Updates */
#define OFFER_GAP       1000 /* executions: each offer costs the caller a calibration */

/* Scores are not clamped, so where slow or long is on top, each replacement would be a step
 * towards a corpus too heavy to fuzz. */
static bool too_heavy(const struct replacement *replacement, const struct seed *stored,
                      const struct mutant *mutant)
{
    if (replacement->settings->slowness == 0)
        return false;
    double ns_limit = replacement->settings->slowness * seeds_typical_ns(replacement->seeds);
    double size_limit =
        MIN(2 * stored->values[PROPERTY_LONG], replacement->ranking->best[PROPERTY_LONG]);
    return (double)mutant->ns > MAX(ns_limit, stored->values[PROPERTY_SLOW]) ||
           (double)mutant->size > size_limit;
}

static bool has_failed_its_chance(const struct seed_history *history)
{
    return history->visits && !history->finds && history->updates >= REPLACEMENT_AGE;
}

bool replacement_is_better(const struct replacement *replacement, uint32_t old,
                           const struct mutant *mutant, uint32_t parent)
{
    const struct seed *stored = &replacement->seeds->table.items[old];
    if (!stored->live || old == parent || !has_failed_its_chance(&stored->history) ||
        !mutant->exited || mutant->checksum != stored->checksum)
        return false;
    uint32_t depth = seeds_child_depth(replacement->seeds, parent);
    return ranking_prefers(replacement->ranking, stored, mutant, depth) &&
           !too_heavy(replacement, stored, mutant);
}

static bool is_open(const struct replacement *replacement, uint64_t executions)
{
    const struct sched_status *status = replacement->seeds->status;
    /* Each replacement is one more file on disk, so their number grows only as the work does. */
    return status->stage == STAGE_EXPLORATION && replacement->settings->replace &&
           executions >= replacement->next_offer && ranking_can_replace(replacement->ranking) &&
           status->replacements < status->seeds + status->iterations;
}

uint32_t replacement_propose(struct replacement *replacement, const struct mutant *mutant,
                             uint32_t parent, uint64_t executions)
{
    if (!is_open(replacement, executions))
        return SEED_NONE;
    const uint64_t *old = table_find(&replacement->seeds->paths, mutant->checksum);
    if (!old || !replacement_is_better(replacement, (uint32_t)*old, mutant, parent))
        return SEED_NONE;
    replacement->next_offer = executions + OFFER_GAP;
    return (uint32_t)*old;
}
