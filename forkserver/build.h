/* build.h: the build of the target that a campaign began with, and keeps to. */
#pragma once
#include "props/pins.h"

struct build {
    struct pins pins;
    char *program;   /* NULL until the command's program has been found and checked */
    bool is_harness; /* that is a libFuzzer harness */
};
