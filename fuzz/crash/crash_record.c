#include "fuzz/crash/crash_record.h"

#include <stdlib.h>

void crash_free(struct crash *crash)
{
    if (!crash)
        return;
    stack_close(&crash->stack);
    free(crash->instruction);
    free(crash->stated_place);
    free(crash->followed_by);
    array_free(&crash->last_frames);
    free(crash->errors);
    free(crash);
}

void crash_cleanup(struct crash **crash)
{
    crash_free(*crash);
}

void crash_replace(struct crash **crash, struct crash **better)
{
    crash_free(*crash);
    *crash = *better;
    *better = NULL;
}
