#include "fuzz/crash/confirm_accesses.h"

#include "fuzz/crash/confirm_bounds.h"
#include "fuzz/crash/confirm_heap.h"

static bool has_lost_control(struct crash *errors)
{
    crash_each (crash, errors)
        if (crash->check == CHECK_STACK && crash_is_write(crash))
            return true;
    return false;
}

/* Whether one of the heap comes before any write to the stack. */
static bool has_early_heap_suspect(const struct suspects *suspects)
{
    for (size_t i = 0; i < suspects->count; i++) {
        if (suspect_check(&suspects->items[i]) == CHECK_HEAP)
            return true;
        if (suspects->items[i].kind == SUSPECT_STACK && suspects->items[i].writes)
            break;
    }
    return false;
}

/* One call of memcpy() can leave both its source and its destination. */
static bool has_place_of(struct crash *errors, const struct crash *other)
{
    crash_each (crash, errors)
        if (crash->check != other->check && crash->place.module == other->place.module &&
            crash->place.address == other->place.address)
            return true;
    return false;
}

int confirm_accesses(struct crash **found, const struct crash_setup *setup, uint64_t chance,
                     struct bytes input, struct error *error)
{
    AUTO_CRASH struct crash *bounds = NULL;
    AUTO_CRASH struct crash *heap = NULL;
    int code = confirm_bounds(&bounds, setup, chance, input, error);
    bool is_smashed = has_lost_control(bounds);
    if (!code && setup->checks & CHECK_HEAP &&
        (!is_smashed || has_early_heap_suspect(setup->suspects)))
        code = confirm_heap(&heap, setup, chance, input, error);
    bool heap_is_first = !bounds || suspect_check(setup->suspects->items) == CHECK_HEAP;
    struct crash **all = heap_is_first ? &heap : &bounds;
    crash_append(all, heap_is_first ? bounds : heap);
    *(heap_is_first ? &bounds : &heap) = NULL;
    while (*all) {
        struct crash *crash = crash_take_first(all);
        if (crash_has_cause(crash) &&
            ((is_smashed && !crash->check) || has_place_of(*found, crash)))
            crash_free(crash);
        else
            crash_append_new(found, crash);
    }
    return code;
}
