/* build.h: the build of the target that a campaign began with, and keeps to. */
#pragma once
#include "props/pins.h"

enum program_kind {
    PROGRAM_ORDINARY,
    PROGRAM_LIBFUZZER,  /* a harness with libFuzzer's main() */
    PROGRAM_AFL_DRIVER, /* or with that of AFL++ */
    PROGRAM_LIBRARY,
};

struct build {
    struct pins pins;
    char *program; /* NULL until the command's program has been found and checked */
    enum program_kind kind;
};
