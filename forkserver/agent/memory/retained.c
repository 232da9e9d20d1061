#include "forkserver/agent/memory/retained.h"

enum state {
    EMPTY,
    FREE,
    USED,
    HIDDEN, /* unmapped, as far as the target knows */
};

static struct retained {
    struct range range;
    enum state state;
    unsigned idle;
    bool is_guarded;
} retained[RETAINED_LIMIT];
static size_t end; /* of the entries that have been used */
static bool list_changed;

#define each_retained(entry)                                                                       \
    for (struct retained *entry = retained; entry < retained + end; entry++)

static void protect(const struct retained *entry, int protection)
{
    sys(SYS_mprotect, entry->range.start, range_size(entry->range), protection);
}

bool retained_take(struct range range, bool is_guarded)
{
    each_retained (entry) {
        if (entry->state == FREE && range_equals(entry->range, range)) {
            if (entry->is_guarded)
                protect(entry, PROT_READ | PROT_WRITE);
            *entry = (struct retained){range, USED, .is_guarded = is_guarded};
            return true;
        }
    }
    return false;
}

bool retained_add(struct range range, bool is_guarded)
{
    size_t i = 0;
    while (i < RETAINED_LIMIT && retained[i].state != EMPTY)
        i++;
    if (i == RETAINED_LIMIT)
        return false;
    retained[i] = (struct retained){range, USED, .is_guarded = is_guarded};
    end = MAX(end, i + 1);
    list_changed = true;
    return true;
}

bool retained_holds(struct range range)
{
    each_retained (entry)
        if (entry->state == USED && range_contains(entry->range, range))
            return true;
    return false;
}

bool retained_hide(struct range range)
{
    each_retained (entry) {
        if (entry->state == USED && range_equals(entry->range, range)) {
            entry->state = HIDDEN;
            return sys(SYS_mprotect, range.start, range_size(range), PROT_NONE) == 0;
        }
    }
    return false;
}

static void drop(struct retained *entry)
{
    entry->state = EMPTY;
    sys(SYS_munmap, entry->range.start, range_size(entry->range));
    list_changed = true;
}

void retained_reveal(struct range range)
{
    each_retained (entry)
        if ((entry->state == FREE || entry->state == HIDDEN) && range_overlaps(entry->range, range))
            drop(entry);
}

void retained_reveal_unguarded(struct range range)
{
    each_retained (entry)
        if (entry->state == FREE && !entry->is_guarded && range_overlaps(entry->range, range))
            drop(entry);
}

bool retained_release(struct range range, struct range *released)
{
    each_retained (entry) {
        if (entry->state == USED && range_overlaps(entry->range, range)) {
            entry->state = EMPTY;
            *released = entry->range;
            list_changed = true;
            return true;
        }
    }
    return false;
}

size_t retained_reset(struct range ranges[RETAINED_LIMIT], bool *changed)
{
    size_t count = 0;
    each_retained (entry) {
        entry->idle = entry->state == FREE ? entry->idle + 1 : 0;
        if (entry->idle > (entry->is_guarded ? 0 : RETAINED_IDLE_LIMIT))
            drop(entry);
        if (entry->state == EMPTY)
            continue;
        if (entry->state == HIDDEN)
            protect(entry, PROT_READ | PROT_WRITE);
        entry->state = FREE;
        ranges[count++] = entry->range;
    }
    *changed |= list_changed;
    list_changed = false;
    return count;
}

void retained_guard(void)
{
    each_retained (entry)
        if (entry->state == FREE && entry->is_guarded)
            protect(entry, PROT_NONE);
}
