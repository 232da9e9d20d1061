#include "forkserver/agent/view.h"

#include "forkserver/agent/descriptors.h"
#include "forkserver/agent/input.h"

#define VIEW_SIZE (256 * KIB)

static uint8_t *back; /* the agent's mapping */
static uint64_t front;
static struct range used;
static bool taken, readable;

static bool create(void)
{
    if (!back) {
        long memory =
            sys(SYS_mmap, 0, VIEW_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (memory < 0)
            return false;
        back = (uint8_t *)memory;
    }
    long place = sys(SYS_mmap, 0, VIEW_SIZE + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    /* With an old size of 0, this maps the same pages once more. */
    if (place < 0 || sys(SYS_mremap, back, 0, VIEW_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, place) < 0)
        return false;
    front = (uint64_t)place;
    readable = false;
    return true;
}

static void set_readable(bool wanted)
{
    if (readable != wanted)
        sys(SYS_mprotect, front, VIEW_SIZE, wanted ? PROT_READ : PROT_NONE);
    readable = wanted;
}

long view_map(const struct call *call)
{
    const long *argument = call->argument;
    const struct slot *slot = descriptors_virtual((int)argument[4]);
    int flags = (int)argument[3] & ~(MAP_POPULATE | MAP_NORESERVE);
    if (!agent.retain || taken || !slot || slot->file != memfiles_input() ||
        slot->flags & O_ACCMODE || argument[0] || argument[2] != PROT_READ ||
        (flags != MAP_SHARED && flags != MAP_PRIVATE) || argument[5])
        return 0;
    size_t size = (size_t)slot->file->status.st_size;
    size_t span = ROUND_UP(size, PAGE);
    if (!size || span > VIEW_SIZE || ROUND_UP((size_t)argument[1], PAGE) != span ||
        (!front && !create()))
        return 0;
    memcpy(back + VIEW_SIZE - span, slot->file->data, size);
    memset(back + VIEW_SIZE - span + size, 0, span - size);
    memfiles_pin_input();
    set_readable(true);
    taken = true;
    used = (struct range){front + VIEW_SIZE - span, front + VIEW_SIZE};
    return (long)used.start;
}

bool view_unmap(struct range range)
{
    if (!used.start || range.start != used.start || range.end != used.end)
        return false;
    set_readable(false);
    used = (struct range){0};
    return true;
}

void view_reset(void)
{
    used = (struct range){0};
    taken = false;
}

struct range view_realize(struct range range)
{
    if (!range_overlaps(range, used))
        return (struct range){0};
    memfiles_share_input();
    sys(SYS_mmap, used.start, used.end - used.start, PROT_READ, MAP_PRIVATE | MAP_FIXED,
        input_descriptor(), 0);
    struct range whole = {front, front + VIEW_SIZE + PAGE};
    used = (struct range){0};
    front = 0;
    return whole;
}
