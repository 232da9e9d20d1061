#include "sched/property.h"

static const struct {
    const char *name;
    bool lower_is_better, zero_is_out;
} properties[PROPERTY_COUNT] = {
    [PROPERTY_FAST] = {"fast", .lower_is_better = true},
    [PROPERTY_SLOW] = {"slow"},
    [PROPERTY_LONG] = {"long"},
    [PROPERTY_SHORT] = {"short", .lower_is_better = true},
    [PROPERTY_DEPTH] = {"depth"},
    [PROPERTY_EDGE_CHANGE_EFF] = {"edge_change_eff", .zero_is_out = true},
    [PROPERTY_BIT_NUM] = {"bit_num"},
    [PROPERTY_INTERESTING] = {"interesting", .zero_is_out = true},
    [PROPERTY_CMP_CONST_NUM] = {"cmp_const_num", .zero_is_out = true},
    [PROPERTY_UNTOUCH_NUM] = {"untouch_num", .zero_is_out = true},
    [PROPERTY_MEM_NUM] = {"mem_num", .zero_is_out = true},
    [PROPERTY_FUNC_NUM] = {"func_num", .zero_is_out = true},
    [PROPERTY_LOOP_NUM] = {"loop_num", .zero_is_out = true},
    [PROPERTY_GLOBAL_NUM] = {"global_num", .zero_is_out = true},
    [PROPERTY_GLOBAL_ASSIGN_NUM] = {"global_assign_num", .zero_is_out = true},
    [PROPERTY_CRASH_NUM] = {"crash_num", .zero_is_out = true},
    [PROPERTY_RARE_FILE] = {"rare_file", .lower_is_better = true},
};

const char *property_name(enum property property)
{
    return properties[property].name;
}

bool property_lower_is_better(enum property property)
{
    return properties[property].lower_is_better;
}

bool property_admits(enum property property, double value)
{
    return value > 0 || !properties[property].zero_is_out;
}
