#include "fuzz/crash/confirmers.h"

#include "fuzz/crash/confirm_accesses.h"
#include "fuzz/crash/confirm_leaks.h"
#include "fuzz/crash/confirm_unset.h"
#include "util/alloc.h"

/* A bad access comes first, since it may be the cause of the rest. */
static const struct {
    check_set checks;
    confirmer *confirm;
} confirmers[] = {
    {CHECKS_OF_ACCESSES, confirm_accesses},
    {CHECK_UNINITIALIZED, confirm_unset},
    {CHECK_LEAK, confirm_leaks},
};

int confirmers_run(struct crash **crash, const struct crash_setup *setup, uint64_t chance,
                   struct bytes input, struct error *error)
{
    AUTO_CRASH struct crash *all = NULL;
    int code = 0;
    for (size_t i = 0; !code && i < COUNT_OF(confirmers); i++)
        if (setup->checks & confirmers[i].checks)
            code = confirmers[i].confirm(&all, setup, chance, input, error);
    *crash = NULL;
    AUTO_CRASH struct crash *unfinished = NULL;
    while (all) {
        struct crash *next = crash_take_first(&all);
        crash_append(next->result.outcome == OUTCOME_CRASH ? crash : &unfinished, next);
    }
    if (!*crash)
        *crash = unfinished ? crash_take_first(&unfinished) : alloc_zeroed(1, sizeof **crash);
    return code;
}
