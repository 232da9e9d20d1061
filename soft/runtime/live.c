#include "soft/runtime/live.h"

#include "soft/runtime/log.h"

#define LIVE          ((uint8_t *)LIVE_REGIONS)
#define LIST_LIMIT    512
#define FROM_SNAPSHOT 1 /* in place of a content */

struct code {
    struct range range;
    uint64_t content;
    uint32_t region;
};

static struct code storage[2][LIST_LIMIT] PLACED(large);
static struct list {
    struct code *items;
    size_t count;
} live = {storage[0]}, mapped = {storage[1]};
static struct range changed; /* spans all the code that this run has made */

#define each_code(code, list)                                                                      \
    for (struct code *code = (list).items + (list).count; code-- > (list).items;)

#define each_known(known)                                                                          \
    for (const struct known_code *known = SOFT_REPORTS->known;                                     \
         known < SOFT_REPORTS->known + MIN(SOFT_REPORTS->known_count, REGION_LIMIT); known++)

static void add(struct list *list, struct code code)
{
    if (list->count < LIST_LIMIT)
        list->items[list->count++] = code;
}

static void drop_live(struct range range)
{
    each_code (code, live) {
        if (range_overlaps(code->range, range)) {
            LIVE[code->region] = 0;
            *code = live.items[--live.count];
        }
    }
}

static void mark(struct code code)
{
    drop_live(live.count < LIST_LIMIT ? code.range : RANGE_ALL);
    add(&live, code);
    LIVE[code.region] = 1;
}

static void mark_known(const struct known_code *known)
{
    mark((struct code){{known->start, known->end}, known->content, known->region % REGION_LIMIT});
}

void live_begin_run(void)
{
    drop_live(RANGE_ALL);
    mapped.count = 0;
    changed = agent.program ? RANGE_ALL : (struct range){UINT64_MAX, 0};
    if (agent.program)
        return;
    each_known (known)
        if (known->content == FROM_SNAPSHOT)
            mark_known(known);
}

void live_forget(struct range range)
{
    drop_live(range);
    each_code (code, mapped)
        if (range_overlaps(code->range, range))
            code->range.end = MAX(code->range.start, range.start);
}

void live_note_mapping(struct range range, uint64_t content)
{
    changed = (struct range){MIN(changed.start, range.start), MAX(changed.end, range.end)};
    if (!content)
        return;
    add(&mapped, (struct code){range, content});
    each_known (known)
        if (known->content == content && known->start == range.start && known->end <= range.end)
            mark_known(known);
}

void live_learn(struct range range, uint32_t region)
{
    struct code learned = {range, range_overlaps(changed, range) ? 0 : FROM_SNAPSHOT,
                           region % REGION_LIMIT};
    each_code (code, mapped)
        if (code->range.start == range.start && code->range.end >= range.end)
            learned.content = code->content;
    mark(learned);
    uint32_t count = SOFT_REPORTS->known_count;
    if (!learned.content || count >= REGION_LIMIT)
        return;
    SOFT_REPORTS->known[count] =
        (struct known_code){range.start, range.end, learned.content, learned.region};
    SOFT_REPORTS->known_count = count + 1;
}

uint32_t live_region_at(uint64_t address)
{
    each_code (code, live) {
        if (address >= code->range.start && address < code->range.end) {
            /* Generated code is one region, and another part of it may have gone. */
            LIVE[code->region] = 1;
            return code->region;
        }
    }
    return 0;
}
