#include "fuzz/intake/ladder.h"

#include "fuzz/intake/path_table.h"
#include "util/clock.h"

#define LOWEST_NS (16 * NS_PER_MS)
/* What one rung holds in memory. A single larger input still gets in. */
#define HELD_INPUTS 64
#define HELD_BYTES  (8 * MIB)
/* The longest that a new path waits for the time that new loops have taken. */
#define YIELD_NS (2 * NS_PER_SECOND)

void ladder_init(struct ladder *ladder)
{
    /* The low rungs are cheap, and are where a slow crash is most likely to end. */
    static const struct budget new_loops[] = {
        {2, 250 * NS_PER_MS}, {3, 750 * NS_PER_MS}, {2, 300 * NS_PER_MS}, {2, 0}};
    for (size_t i = 0; i < LADDER_RUNGS; i++) {
        struct budget most = new_loops[MIN(i, COUNT_OF(new_loops) - 1)];
        ladder->rungs[i] = (struct rung){.budgets = {
                                             [RARITY_NEW_LOOP] = most,
                                             [RARITY_NEW_PATH] = {1, most.advance_ns / 3},
                                             [RARITY_REPEAT] = {1, 0},
                                         }};
    }
}

void climber_free(struct climber *climber)
{
    free((void *)climber->input.data);
    free(climber->file);
}

void ladder_free(struct ladder *ladder)
{
    for (struct rung *rung = ladder->rungs; rung < ladder->rungs + LADDER_RUNGS; rung++) {
        array_each (climber, &rung->waiting)
            climber_free(climber);
        array_free(&rung->waiting);
        table_free(&rung->loops);
        table_free(&rung->paths);
    }
}

uint64_t ladder_timeout(unsigned rung, uint64_t hang_ns)
{
    return rung == LADDER_RUNGS - 1 ? hang_ns : MIN(LOWEST_NS << 2 * rung, hang_ns);
}

unsigned ladder_rung_after(uint64_t ns)
{
    unsigned rung = 0;
    while (ladder_timeout(rung, UINT64_MAX) < 2 * ns)
        rung++;
    return rung;
}

static enum rarity rarity_of(const struct rung *rung, const struct climber *climber)
{
    if (!table_get(&rung->loops, climber->loop))
        return RARITY_NEW_LOOP;
    /* One with a file had new coverage. */
    if (climber->file || !table_get(&rung->paths, climber->path))
        return RARITY_NEW_PATH;
    return RARITY_REPEAT;
}

/* The least goes first: by rarity, then by the runs that its loop and its path have had. */
static uint64_t rank_of(const struct rung *rung, const struct climber *climber)
{
    uint64_t runs = table_get(&rung->loops, climber->loop) + table_get(&rung->paths, climber->path);
    return (uint64_t)rarity_of(rung, climber) << 56 | runs;
}

static struct climber take_off(struct rung *rung, struct climber *climber)
{
    struct climber taken = *climber;
    *climber = rung->waiting.items[--rung->waiting.count];
    return taken;
}

bool ladder_has_path(const struct ladder *ladder, unsigned rung, uint64_t path)
{
    array_each (climber, &ladder->rungs[rung].waiting)
        if (climber->path == path)
            return true;
    return false;
}

/* The climber to drop from memory, or NULL if the rung holds few enough. */
static struct climber *find_surplus(const struct rung *rung)
{
    struct climber *last = NULL;
    size_t inputs = 0, bytes = 0;
    array_each (climber, &rung->waiting) {
        if (climber->file)
            continue;
        inputs++;
        bytes += climber->input.size;
        if (!last || rank_of(rung, climber) >= rank_of(rung, last))
            last = climber;
    }
    return inputs > HELD_INPUTS || (inputs > 1 && bytes > HELD_BYTES) ? last : NULL;
}

void ladder_add(struct ladder *ladder, struct climber climber)
{
    if (!climber.file && ladder_has_path(ladder, climber.rung, climber.path)) {
        climber_free(&climber);
        return;
    }
    struct rung *rung = &ladder->rungs[climber.rung];
    array_push(&rung->waiting, climber);
    for (struct climber *surplus; !climber.file && (surplus = find_surplus(rung));) {
        struct climber dropped = take_off(rung, surplus);
        climber_free(&dropped);
    }
}

static struct climber *find_first(const struct rung *rung)
{
    struct climber *first = NULL;
    uint64_t least = UINT64_MAX;
    array_each (climber, &rung->waiting) {
        uint64_t rank = rank_of(rung, climber);
        if (rank < least) {
            least = rank;
            first = climber;
        }
    }
    return first;
}

bool ladder_next(struct ladder *ladder, uint64_t now, struct climber *climber)
{
    for (struct rung *rung = ladder->rungs; rung < ladder->rungs + LADDER_RUNGS; rung++) {
        struct climber *first = find_first(rung);
        if (first && budget_allows(&rung->budgets[rarity_of(rung, first)], now)) {
            *climber = take_off(rung, first);
            return true;
        }
    }
    return false;
}

/* Charge `budget` for the run of a rarer input, but only so far that it is shut for YIELD_NS. */
static void yield(struct budget *budget, uint64_t started, uint64_t now)
{
    uint64_t own_debt = budget->paid_at_ns;
    uint64_t most = now + budget->advance_ns * 100 / budget->percent + YIELD_NS;
    budget_spend(budget, started, now);
    budget->paid_at_ns = MAX(own_debt, MIN(budget->paid_at_ns, most));
}

void ladder_charge(struct ladder *ladder, const struct climber *climber, uint64_t started,
                   uint64_t now)
{
    struct rung *rung = &ladder->rungs[climber->rung];
    enum rarity rarity = rarity_of(rung, climber);
    budget_spend(&rung->budgets[rarity], started, now);
    if (rarity == RARITY_NEW_LOOP)
        yield(&rung->budgets[RARITY_NEW_PATH], started, now);
    /* Repeats get only the time that rarer inputs leave. */
    if (rarity != RARITY_REPEAT)
        budget_spend(&rung->budgets[RARITY_REPEAT], started, now);
    ++*path_table_slot(&rung->loops, climber->loop);
    ++*path_table_slot(&rung->paths, climber->path);
}
