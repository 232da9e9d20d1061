#include "fuzz/crash/suspicions.h"

#define WORN_CLEARINGS 3

enum {
    WAS_SEEN = 1,
    /* An error that follows another may be put down to that one. */
    CAME_FIRST = 2,
    IS_SETTLED = 4,
};

static uint64_t magnitude(uint64_t value)
{
    return 64 - (uint64_t)__builtin_clzl(value | 1);
}

static uint64_t variant_of(const struct suspect *suspect)
{
    uint64_t end = suspect->address + suspect->size;
    return suspect->key +
           (magnitude(end - suspect->first_bad) << 8 | magnitude(suspect->object_size));
}

enum urgency suspicions_weigh(struct suspicions *suspicions, struct suspects suspects)
{
    enum urgency urgency = URGENCY_NONE;
    for (size_t i = 0; i < suspects.count; i++) {
        uint64_t *state = table_slot(&suspicions->keys, suspects.items[i].key);
        uint64_t now = i ? WAS_SEEN : WAS_SEEN | CAME_FIRST;
        if (*state & IS_SETTLED)
            continue;
        uint64_t *variant = table_slot(&suspicions->variants, variant_of(&suspects.items[i]));
        enum urgency own = now & ~*state ? URGENCY_HIGH : *variant ? URGENCY_LOW : URGENCY_MEDIUM;
        urgency = MAX(urgency, own);
        *state |= now;
        *variant = true;
    }
    return urgency;
}

void suspicions_settle(struct suspicions *suspicions, const struct suspect *suspect)
{
    *table_slot(&suspicions->keys, suspect->key) |= IS_SETTLED;
}

static uint64_t code_of(const struct suspect *suspect)
{
    return (suspect->instruction.address << 32 ^ suspect->caller.address) * SUSPECT_KIND_COUNT +
           suspect->kind;
}

void suspicions_clear(struct suspicions *suspicions, struct suspects suspects)
{
    for (size_t i = 0; i < suspects.count; i++)
        ++*table_slot(&suspicions->clearings, code_of(&suspects.items[i]));
}

bool suspicions_are_worn(const struct suspicions *suspicions, struct suspects suspects)
{
    bool has_any = false;
    for (size_t i = 0; i < suspects.count; i++) {
        if (table_get(&suspicions->keys, suspects.items[i].key) & IS_SETTLED)
            continue;
        if (table_get(&suspicions->clearings, code_of(&suspects.items[i])) < WORN_CLEARINGS)
            return false;
        has_any = true;
    }
    return has_any;
}

void suspicions_free(struct suspicions *suspicions)
{
    table_free(&suspicions->clearings);
    table_free(&suspicions->keys);
    table_free(&suspicions->variants);
}
