/* check_options.h: the flags that choose the memory checks. */
#pragma once
#include "forkserver/common/checks.h"
#include "forkserver/target.h"
#include "tools/options/options.h"

/* Points into itself, so it must not be copied. */
struct check_options {
    bool none;     /* --no-heap-check */
    check_set off; /* --no-check */
    bool leaks;    /* --leaks */
    struct flag flags[4];
};

/* Give `options` their defaults, and return the group of flags that changes them. */
struct flag_group check_options_group(struct check_options *options);

/* After parsing: the checks that are on for `target`, which is finished. */
check_set check_options_choose(const struct check_options *options, const struct target *target);
