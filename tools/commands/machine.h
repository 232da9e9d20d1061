/* machine.h: the facts about this machine that decide how slime-pt runs on it. */
#pragma once
#include <jansson.h>

/* An object of sections, each an object of plain values. */
json_t *machine_facts(void);
