#include "sched/settings.h"

#include "util/clock.h"

#define NS_PER_HOUR (3600 * NS_PER_SECOND)

struct sched_settings sched_settings_for(enum sched_profile profile)
{
    struct sched_settings settings = {
        .select = SELECT_UCBV,
        .replace = true,
        .skip_members = true,
        .queue_ratio = 0.4,
        .discount = 1,
        .queue_ceiling = 2500,
    };
    if (profile == PROFILE_PAPER) {
        settings.queue_floor = 50;
        settings.window.ns = 2 * NS_PER_HOUR;
        settings.warm_up.ns = 48 * NS_PER_HOUR;
        settings.warm_up_cycles = 2;
        settings.pulls = 10;
        settings.exploration_cycles = 3;
        return settings;
    }
    settings.queue_floor = 8;
    settings.window = (struct span){100000, 4 * NS_PER_SECOND};
    settings.warm_up = (struct span){1000000, 15 * NS_PER_SECOND};
    settings.pulls = 34;
    settings.pull = (struct span){20000, 300 * NS_PER_MS};
    settings.visit = (struct span){1250, 150 * NS_PER_MS};
    settings.exploration = (struct span){510000, 15 * NS_PER_SECOND};
    settings.slowness = 1.5;
    settings.eager = true;
    return settings;
}
