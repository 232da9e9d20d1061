/* budget.h: keeps one kind of work to a share of the campaign's time. */
#pragma once
#include "util/base.h"

struct budget {
    unsigned percent;
    uint64_t advance_ns; /* how far the work may run ahead of its share */
    uint64_t paid_at_ns; /* when the work so far will have been within its share; 0 at first */
};

/* Times are by clock_ns(). */
static inline bool budget_allows(const struct budget *budget, uint64_t now)
{
    return budget->paid_at_ns <= now + budget->advance_ns * 100 / budget->percent;
}

static inline void budget_spend(struct budget *budget, uint64_t started, uint64_t now)
{
    budget->paid_at_ns = MAX(budget->paid_at_ns, started) + (now - started) * 100 / budget->percent;
}
