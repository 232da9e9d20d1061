#include "fuzz/crash/crash_record.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool crash_is_write(const struct crash *crash)
{
    return strstr(crash->kind, "-write") || strcmp(crash->kind, "stack-smash") == 0;
}

void crash_name_runaway(struct crash *crash)
{
    static const char *const limits[] = {[LIMIT_MEMORY] = "out-of-memory",
                                         [LIMIT_DISK] = "disk-limit",
                                         [LIMIT_PROCESSES] = "process-limit"};
    bool is_hang = crash->result.outcome == OUTCOME_TIMEOUT;
    snprintf(crash->kind, sizeof crash->kind, "%s",
             is_hang ? "hang" : limits[crash->result.status]);
}

void crash_free(struct crash *crash)
{
    if (!crash)
        return;
    crash_free(crash->later);
    stack_close(&crash->stack);
    free(crash->instruction);
    free(crash->explanation);
    free(crash->stated_place);
    free(crash->followed_by);
    array_free(&crash->loop);
    array_free(&crash->allocation);
    array_free(&crash->release);
    free(crash->errors);
    json_decref(crash->conversation);
    free(crash);
}

void crash_cleanup(struct crash **crash)
{
    crash_free(*crash);
}

void crash_append(struct crash **first, struct crash *more)
{
    while (*first)
        first = &(*first)->later;
    *first = more;
}

static struct crash **find_link(struct crash **link, uint64_t signature)
{
    while (*link &&
           !(crash_has_cause(*link) && crash_is_among(*link, (struct bug_ids){&signature, 1})))
        link = &(*link)->later;
    return link;
}

void crash_append_new(struct crash **first, struct crash *crash)
{
    struct crash **link = find_link(first, crash->signature);
    if (*link || (crash->alias && *find_link(first, crash->alias)))
        crash_free(crash);
    else
        *link = crash;
}

bool crash_bring_forward(struct crash **first, uint64_t signature)
{
    struct crash **link = find_link(first, signature);
    if (!*link)
        return false;
    struct crash *chosen = crash_take_first(link);
    chosen->later = *first;
    *first = chosen;
    return true;
}

struct crash *crash_take_first(struct crash **first)
{
    struct crash *taken = *first;
    *first = taken->later;
    taken->later = NULL;
    return taken;
}

void crash_replace(struct crash **crash, struct crash **better)
{
    crash_free(*crash);
    *crash = *better;
    *better = NULL;
}
