/* ladder.h: shares the time for second runs among inputs that were cut short. It runs nothing and
 * reads no clock.
 *
 * An input climbs through timeouts that grow fourfold, until it ends or counts as a hang. Each rung
 * has its own budgets, so the second that a hang takes never holds up an input that needs 20 ms.
 * On a rung, those go first that are least like the inputs it has already had. */
#pragma once
#include "fuzz/run/budget.h"
#include "fuzz/store/origin.h"
#include "util/array.h"
#include "util/table.h"

#define LADDER_RUNGS 8

/* Owns what it points to. */
struct climber {
    struct bytes input; /* no data while it waits on disk */
    char *file;         /* its name in the backlog, or NULL */
    struct origin origin;
    uint64_t path; /* the checksum of the run that was cut short */
    uint64_t loop; /* stands for where that run spent its time */
    unsigned rung;
};

enum rarity {
    RARITY_NEW_LOOP,
    RARITY_NEW_PATH,
    RARITY_REPEAT,
    RARITY_COUNT,
};

struct ladder {
    struct rung {
        ARRAY(struct climber) waiting;
        struct table loops, paths; /* to the number of runs that they have had here */
        struct budget budgets[RARITY_COUNT];
    } rungs[LADDER_RUNGS];
};

void ladder_init(struct ladder *ladder);
void ladder_free(struct ladder *ladder);
void climber_free(struct climber *climber);

/* The rung for an input that has had `ns` in vain. */
unsigned ladder_rung_after(uint64_t ns);
uint64_t ladder_timeout(unsigned rung, uint64_t hang_ns);

/* Whether an input with this path waits on the rung. */
bool ladder_has_path(const struct ladder *ladder, unsigned rung, uint64_t path);

/* Take over a climber. Of those without a file, a rung keeps only the rarest few. */
void ladder_add(struct ladder *ladder, struct climber climber);

/* Hand over the climber whose turn it is. False if the budgets allow none. */
bool ladder_next(struct ladder *ladder, uint64_t now, struct climber *climber);

/* Account for the run that a climber from ladder_next() has had. */
void ladder_charge(struct ladder *ladder, const struct climber *climber, uint64_t started,
                   uint64_t now);
