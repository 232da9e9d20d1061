#include "soft/runtime/live.h"

#include "soft/protocol.h"

#define LIVE          ((uint8_t *)LIVE_REGIONS)
#define LIST_LIMIT    512
#define FROM_SNAPSHOT 1 /* in place of a content */

struct code {
    struct range range;
    uint64_t content;
    uint32_t region;
};

static struct code storage[3][LIST_LIMIT] PLACED(large);
static struct list {
    struct code *items;
    size_t count;
} live = {storage[0]}, mapped = {storage[1]}, remembered = {storage[2]};
static struct range changed; /* spans all the code that this run has made */

#define each_code(code, list)                                                                      \
    for (struct code *code = (list).items + (list).count; code-- > (list).items;)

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

void live_begin_run(void)
{
    drop_live(RANGE_ALL);
    mapped.count = 0;
    changed = (struct range){UINT64_MAX, 0};
    each_code (code, remembered)
        if (code->content == FROM_SNAPSHOT)
            mark(*code);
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
    each_code (code, remembered)
        if (code->content == content && code->range.start == range.start &&
            code->range.end <= range.end)
            mark(*code);
}

void live_learn(struct range range, uint32_t region)
{
    struct code learned = {range, range_overlaps(changed, range) ? 0 : FROM_SNAPSHOT,
                           region % REGION_LIMIT};
    each_code (code, mapped)
        if (code->range.start == range.start && code->range.end >= range.end)
            learned.content = code->content;
    mark(learned);
    if (learned.content)
        add(&remembered, learned);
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
