/* check_options.h: the flags that choose the memory checks, and the bugs to ignore. */
#pragma once
#include "forkserver/common/checks.h"
#include "forkserver/target.h"
#include "fuzz/crash/bug_ids.h"
#include "tools/options/options.h"

/* Points into itself, so it must not be copied. */
struct check_options {
    bool none;               /* --no-heap-check */
    check_set off;           /* --no-check */
    bool leaks;              /* --leaks */
    ARRAY(uint64_t) ignored; /* --ignore */
    struct flag flags[5];
};

/* Give `options` their defaults, and return the group of flags that changes them. */
struct flag_group check_options_group(struct check_options *options);

/* After parsing: the checks that are on for `target`, which is finished. */
check_set check_options_choose(const struct check_options *options, const struct target *target);
/* Valid until check_options_free(). */
struct bug_ids check_options_ignored(const struct check_options *options);

void check_options_free(struct check_options *options);
