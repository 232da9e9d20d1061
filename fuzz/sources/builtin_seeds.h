/* builtin_seeds.h: small valid files of common formats, for campaigns without seeds. */
#pragma once
#include "util/base.h"

struct builtin_seed {
    const char *name;
    struct bytes content;
};

/* NULL past the last. The first is plain text. */
const struct builtin_seed *builtin_seed(size_t index);
