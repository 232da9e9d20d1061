#include "fuzz/crash/replay.h"

#include "fuzz/run/chances.h"

/* A crash is put down to its value once it has stayed away under two others. One is too few, since
 * even the made-up clock now and then passes from one millisecond to the next. A crash behind a
 * fair coin fails this, and every run as it is between them, 5 times in a million. */
#define CONTROLS       10
#define SPARED_TO_PASS 2

static bool has_crashed(const struct crash *crash)
{
    return crash->result.outcome == OUTCOME_CRASH;
}

/* `*crash` is a run as it is, which did not crash, and `*replayed` one that did. */
static int run_controls(replay_attempt *attempt, struct crash **crash, struct crash **replayed,
                        const struct crash_setup *setup, struct bytes input, struct error *error)
{
    struct rng rng = {0};
    for (int round = 0, spared = 0; round < CONTROLS; round++) {
        AUTO_CRASH struct crash *control = NULL;
        AUTO_CRASH struct crash *again = NULL;
        uint64_t other = chances_draw(&rng) - chance_make((uint32_t)round, 0, 0);
        int code = attempt(&control, setup, other, input, error);
        if (code)
            return code;
        if (!has_crashed(control) && ++spared == SPARED_TO_PASS) {
            crash_replace(crash, replayed);
            return 0;
        }
        if (has_crashed(control) && (code = attempt(&again, setup, CHANCE_REAL, input, error)))
            return code;
        if (again && has_crashed(again)) {
            crash_replace(crash, &again);
            return 0;
        }
    }
    return 0;
}

int replay_run(replay_attempt *attempt, struct crash **crash, const struct crash_setup *setup,
               struct bytes input, struct error *error)
{
    int code = attempt(crash, setup, CHANCE_REAL, input, error);
    if (code || has_crashed(*crash) || setup->chance == CHANCE_REAL)
        return code;
    AUTO_CRASH struct crash *replayed = NULL;
    if ((code = attempt(&replayed, setup, setup->chance, input, error)))
        return code;
    if (has_crashed(replayed))
        return run_controls(attempt, crash, &replayed, setup, input, error);
    (*crash)->false_alarm |= replayed->false_alarm;
    if ((*crash)->result.outcome == OUTCOME_EXIT && replayed->result.outcome != OUTCOME_EXIT)
        crash_replace(crash, &replayed);
    return 0;
}
