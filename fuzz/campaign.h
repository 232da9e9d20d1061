/* campaign.h: one instance of the fuzzer, from its seeds to its last figures. */
#pragma once
#include "fuzz/campaign_options.h"

/* Start or resume `root`/`name`, and fuzz until a limit or the stop flag ends it. The caller is
 * bound to one CPU. The observer's last update has the final figures; there is none if the
 * campaign ended before it had run its seeds. */
int campaign_run(const struct campaign_options *options, enum campaign_ending *ending,
                 struct error *error);
