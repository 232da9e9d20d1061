/* suspect_checks.h: which check each suspect of the fast tier belongs to. */
#pragma once
#include "forkserver/common/checks.h"
#include "soft/suspect.h"

static inline enum check suspect_check(const struct suspect *suspect)
{
    return suspect->kind == SUSPECT_STACK    ? CHECK_STACK
           : suspect->kind == SUSPECT_GLOBAL ? CHECK_GLOBAL
                                             : CHECK_HEAP;
}
