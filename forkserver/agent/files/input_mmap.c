#include "forkserver/agent/files/input_mmap.h"

#include "forkserver/agent/files/input.h"

#define CAPACITY (256 * KIB)

static uint8_t *back;      /* the agent's mapping */
static struct range place; /* the target's, and the page after it */
static struct range used;
static enum {
    UNAVAILABLE,
    FREE,
    TAKEN, /* by this run, which may have unmapped it again */
    REAL,  /* the run has the whole place */
} state;
static bool readable;

static void put_in_place(void)
{
    long guard = sys(SYS_mmap, place.end - PAGE, PAGE, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    /* With an old size of 0, this maps the same pages once more. */
    long front = sys(SYS_mremap, back, 0, CAPACITY, MREMAP_MAYMOVE | MREMAP_FIXED, place.start);
    sys(SYS_mprotect, place.start, CAPACITY, PROT_NONE);
    readable = false;
    state = guard < 0 || front < 0 ? UNAVAILABLE : FREE;
}

void input_mmap_snapshot(void)
{
    if (ORDERS->never_resets)
        return;
    long memory =
        sys(SYS_mmap, 0, CAPACITY, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    long start = sys(SYS_mmap, 0, CAPACITY + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory < 0 || start < 0)
        return;
    back = (uint8_t *)memory;
    place = range_of(start, CAPACITY + PAGE);
    put_in_place();
}

void input_mmap_reset(void)
{
    used = (struct range){0};
    if (state == REAL)
        put_in_place();
    else if (state == TAKEN)
        state = FREE;
}

static void set_readable(bool wanted)
{
    if (readable != wanted)
        sys(SYS_mprotect, place.start, CAPACITY, wanted ? PROT_READ : PROT_NONE);
    readable = wanted;
}

static bool maps_all_to_read(const struct call *call, size_t span)
{
    const long *argument = call->argument;
    int flags = (int)argument[3] & ~(MAP_POPULATE | MAP_NORESERVE);
    return !argument[0] && ROUND_UP((size_t)argument[1], PAGE) == span &&
           argument[2] == PROT_READ && (flags == MAP_SHARED || flags == MAP_PRIVATE) &&
           !argument[5];
}

long input_mmap_map(const struct call *call, const struct descriptor *descriptor)
{
    const struct memfile *input = memfiles_input();
    size_t size = (size_t)input->status.st_size;
    size_t span = ROUND_UP(size, PAGE);
    if (!agent.retain || state != FREE || descriptor->file != input ||
        descriptor->flags & O_ACCMODE || !size || span > CAPACITY || !maps_all_to_read(call, span))
        return 0;
    memcpy(back + CAPACITY - span, input->data, size);
    memset(back + CAPACITY - span + size, 0, span - size);
    memfiles_pin_input();
    set_readable(true);
    state = TAKEN;
    used = range_of((long)(place.start + CAPACITY - span), (long)span);
    return (long)used.start;
}

bool input_mmap_unmap(struct range range)
{
    if (state != TAKEN || !used.start || !range_equals(range, used))
        return false;
    set_readable(false);
    used = (struct range){0};
    return true;
}

bool input_mmap_holds(struct range range)
{
    return state == TAKEN && range.start >= used.start && range.end <= used.end;
}

void input_mmap_make_real(void)
{
    if (state != TAKEN || !used.start)
        return;
    state = REAL;
    memfiles_share_input();
    sys(SYS_mmap, used.start, range_size(used), PROT_READ, MAP_PRIVATE | MAP_FIXED,
        input_descriptor(), 0);
}

void input_mmap_give_way(struct range range)
{
    if (state == UNAVAILABLE || !range_overlaps(range, place))
        return;
    input_mmap_make_real();
    if (state != REAL)
        sys(SYS_munmap, place.start, range_size(place));
    state = REAL;
}
