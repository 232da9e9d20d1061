#include "fuzz/crash/confirm_heap.h"

#include <string.h>

#include "fuzz/crash/checkable.h"
#include "fuzz/crash/observed_run.h"

static bool is_heap_error(const struct crash *crash)
{
    return crash->result.outcome == OUTCOME_CRASH && crash->allocator;
}

/* A canary is found dead long after the fact. Watching it shows what overwrites it. */
static int find_write(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                      struct error *error)
{
    AUTO_CRASH struct crash *caught = NULL;
    int code = observed_run(&caught, setup,
                            (struct how){ALLOCATOR_CHECKING, (*crash)->chance, (*crash)->address},
                            input, error);
    if (!code && is_heap_error(caught)) {
        caught->result = (*crash)->result;
        crash_replace(crash, &caught);
    }
    return code;
}

/* Code that knows its block to be aligned may load the whole word in which the block ends. */
static bool loads_last_word(const struct crash *crash)
{
    uint64_t offset = crash->access_start - crash->block.start;
    return crash->access_size >= sizeof(uint64_t) && offset < crash->block.size &&
           offset % crash->access_size == 0;
}

/* A fault under the tight allocator may come from its alignment. It counts only if the same code
 * is seen to read the same byte when the block is aligned. */
static int find_short_read(struct crash **crash, const struct crash_setup *setup,
                           struct bytes input, struct error *error)
{
    AUTO_CRASH struct crash *tight = NULL;
    AUTO_CRASH struct crash *caught = NULL;
    int code =
        observed_run(&tight, setup, (struct how){ALLOCATOR_TIGHT, (*crash)->chance}, input, error);
    if (code || !is_heap_error(tight) || strcmp(tight->kind, "heap-buffer-overflow-read") != 0 ||
        loads_last_word(tight))
        return code;
    uint64_t byte = tight->address - tight->block.start % ARENA_ALIGNMENT;
    code = observed_run(&caught, setup,
                        (struct how){ALLOCATOR_CHECKING, tight->chance, byte, tight->signature},
                        input, error);
    if (!code && is_heap_error(caught))
        crash_replace(crash, &tight);
    return code;
}

static int attempt_checked(struct crash **crash, const struct crash_setup *setup, uint64_t chance,
                           struct bytes input, struct error *error)
{
    int code = observed_run(crash, setup, (struct how){ALLOCATOR_CHECKING, chance}, input, error);
    if (code || (*crash)->result.outcome == OUTCOME_TIMEOUT ||
        (*crash)->result.outcome == OUTCOME_LIMIT)
        return code;
    if (!is_heap_error(*crash))
        code = find_short_read(crash, setup, input, error);
    else if ((*crash)->grouping == GROUP_BY_ALLOCATION)
        code = find_write(crash, setup, input, error);
    if (!is_heap_error(*crash) || !crash_can_check_heap(setup->program))
        (*crash)->result.outcome = OUTCOME_EXIT;
    return code;
}

int confirm_heap(struct crash **found, const struct crash_setup *setup, uint64_t chance,
                 struct bytes input, struct error *error)
{
    if (!crash_can_check_heap(setup->program))
        return 0;
    struct crash *crash = NULL;
    int code = attempt_checked(&crash, setup, chance, input, error);
    if (code || crash->result.outcome == OUTCOME_EXIT)
        crash_free(crash);
    else
        crash_append(found, crash);
    return code;
}
