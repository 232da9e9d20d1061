/* gap.h: divides code that neither unwind tables nor symbols describe into functions. */
#pragma once
#include "props/eh_frame.h"

/* The functions in `gap`, ascending. The file must hold all of its bytes. The caller frees them. */
extent_list gap_divide(const struct module *module, struct extent gap);
