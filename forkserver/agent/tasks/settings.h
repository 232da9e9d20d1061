/* settings.h: the small settings of a process, such as its umask, its name and its limits. */
#pragma once
#include "forkserver/agent/base/sys.h"

/* Make a call with EFFECT_SETTINGS or EFFECT_USER. */
call_maker settings_change;
void settings_reset(void);
