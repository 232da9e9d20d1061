#include "fuzz/referee/mode.h"

static const struct mode modes[] = {
    {"usual", "from a late snapshot"},
    {"real-clock", "with the real clock and random bytes", .real_clock = true},
    {"fork", "in a new process", .forks = true},
    {"program-start", "from the start of the program that reads it", .forks = true,
     .snapshot = SNAPSHOT_READER_START},
    {"first-process", "from a snapshot in the command's first process",
     .snapshot = SNAPSHOT_FIRST_PROCESS},
    {"command-start", "from the start of the command", .forks = true,
     .snapshot = SNAPSHOT_AT_START},
    {"command-start-real-clock",
     "from the start of the command, with the real clock and random bytes", .real_clock = true,
     .forks = true, .snapshot = SNAPSHOT_AT_START},
};

const struct mode *mode_usual(void)
{
    return modes;
}

const struct mode *mode_after(const struct mode *mode)
{
    return mode + 1 < modes + COUNT_OF(modes) ? mode + 1 : NULL;
}

const struct mode *mode_in_first_process(const struct mode *mode)
{
    for (const struct mode *next = mode; (next = mode_after(next));) {
        bool in_first =
            next->snapshot == SNAPSHOT_FIRST_PROCESS || next->snapshot == SNAPSHOT_AT_START;
        if (in_first && next->real_clock == mode->real_clock)
            return next;
    }
    return NULL;
}
