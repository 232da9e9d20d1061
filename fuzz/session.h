/* session.h: a campaign's parts, opened in one mode and run until it ends or needs another. */
#pragma once
#include "fuzz/campaign_options.h"
#include "fuzz/referee/mode.h"
#include "fuzz/run/tracer_review.h"

struct session_end {
    const struct mode *mode;   /* set it to the one to start in */
    struct tracer_plan tracer; /* and this too */
    /* What earlier sessions have learnt of the target; zero at first. */
    bool lingers;
    struct wrapper_set parsers;
    enum campaign_ending ending;
    struct campaign_limits limits_left; /* after -ERESTART */
};

/* Returns -ERESTART if the campaign is to go on as `end` says, and -EINTR if it was stopped before
 * fuzzing began. Only a session that starts in the usual mode checks that first. */
int session_run(const struct campaign_options *options, struct session_end *end,
                struct error *error);
