/* property.h: the 17 properties by which SLIME ranks seeds (docs/slime.md). */
#pragma once
#include "util/base.h"

/* In the order of the bandit's arms. */
enum property {
    PROPERTY_FAST,
    PROPERTY_SLOW,
    PROPERTY_LONG,
    PROPERTY_SHORT,
    PROPERTY_DEPTH,
    PROPERTY_EDGE_CHANGE_EFF,
    PROPERTY_BIT_NUM,
    PROPERTY_INTERESTING,
    PROPERTY_CMP_CONST_NUM,
    PROPERTY_UNTOUCH_NUM,
    PROPERTY_MEM_NUM,
    PROPERTY_FUNC_NUM,
    PROPERTY_LOOP_NUM,
    PROPERTY_GLOBAL_NUM,
    PROPERTY_GLOBAL_ASSIGN_NUM,
    PROPERTY_CRASH_NUM,
    PROPERTY_RARE_FILE,
    PROPERTY_COUNT,
};

/* The paper's name, such as "bit_num". */
const char *property_name(enum property property);

bool property_lower_is_better(enum property property);

/* Whether a seed with this value may enter the property's queue. */
bool property_admits(enum property property, double value);
