#include "forkserver/agent/files/real_io.h"

static bool file_stands_alone(enum effect effect)
{
    return effect == EFFECT_LOOKS && memfiles_let_kernel_look();
}

static bool stream_stands_alone(enum effect effect)
{
    return effect == EFFECT_LOOKS || effect == EFFECT_FILES || effect == EFFECT_OBJECT;
}

const struct descriptor_kind real_file_kind = {.stands_alone = file_stands_alone};
const struct descriptor_kind stream_kind = {.may_block = true, .stands_alone = stream_stands_alone};
