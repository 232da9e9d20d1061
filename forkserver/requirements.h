/* requirements.h: what every launch needs of the system, checked before the lack shows as
 * something else. */
#pragma once
#include "util/error.h"

/* `has_shadow_memory`: the target is built with a sanitizer that reserves terabytes. */
int requirements_check(bool has_shadow_memory, struct error *error);
