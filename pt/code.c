#include "pt/code.h"

#include <sys/mman.h>

#include "forkserver/common/channel.h"

#define OPCODE_RETURN 0xc3

static bool is_traced(const struct mapping *mapping)
{
    return mapping->module && mapping->module->traced;
}

static struct address_range range_of(const struct mapping *mapping)
{
    return (struct address_range){mapping->start, mapping->end};
}

bool filter_passes_traced(const struct filter *filter, const struct layout *layout)
{
    array_each (mapping, &layout->mappings)
        if (is_traced(mapping) && !filter_covers(filter, range_of(mapping)))
            return false;
    return true;
}

static void widen_filter(struct code *code, const struct layout *layout)
{
    array_each (mapping, &layout->mappings)
        if (is_traced(mapping))
            filter_add(&code->filter, range_of(mapping), code->filter_limit);
}

static bool has_writable_code(const struct layout *layout)
{
    array_each (mapping, &layout->mappings)
        if (is_traced(mapping) && mapping->protection & PROT_EXEC &&
            mapping->protection & PROT_WRITE)
            return true;
    return false;
}

/* It need not be the start of one of the program's own instructions. */
static uint64_t find_return(struct code *code, bool traced)
{
    array_each (mapping, &code->snapshot.layout->mappings) {
        if (!mapping->module || is_traced(mapping) != traced || !(mapping->protection & PROT_EXEC))
            continue;
        uint8_t opcode;
        for (uint64_t address = mapping->start;
             address < mapping->end && image_read(&code->image, address, &opcode, 1); address++)
            if (opcode == OPCODE_RETURN)
                return address;
    }
    return 0;
}

void code_attach(struct code *code, const struct snapshot *snapshot, unsigned filter_limit)
{
    image_clear(&code->image);
    *code = (struct code){*snapshot, code->image, .filter_limit = filter_limit,
                          .snapshot_is_writable = has_writable_code(snapshot->layout)};
    image_add_layout(&code->image, snapshot->layout, snapshot->memory);
    widen_filter(code, snapshot->layout);
    code->marking_return = find_return(code, true) ?: find_return(code, false);
    struct address_range marking = {code->marking_return, code->marking_return + 1};
    filter_add(&code->filter, marking, filter_limit);
}

/* Code that is made executable again may have been rewritten meanwhile. */
static void take_reprotected(struct code *code)
{
    struct reprotected *report = &code->snapshot.channel->reports.reprotected;
    uint64_t size = report->size;
    report->size = 0;
    struct bytes known = {report->bytes, MIN(size, sizeof report->bytes)};
    code->replaced |= image_rewrite(&code->image, report->start, known);
    code->untold |= known.size < size && image_has_module_at(&code->image, report->start);
}

void code_follow(struct code *code, const struct layout *layout)
{
    code->replaced |= image_conflicts(&code->image, layout);
    code->unwatched = has_writable_code(layout);
    image_add_layout(&code->image, layout, -1);
    take_reprotected(code);
    code->writable |= code->unwatched || code->untold;
    widen_filter(code, layout);
}

void code_end_run(struct code *code)
{
    if (code->replaced) {
        image_undo_rewrites(&code->image);
        image_add_layout(&code->image, code->snapshot.layout, code->snapshot.memory);
    }
    code->replaced = code->writable = code->unwatched = code->untold = false;
}

/* Programs that run side by side at the same addresses report only at their system calls, and one
 * that has no agent reports nothing. */
bool code_is_in_doubt(const struct code *code)
{
    return code->replaced || code->writable || code->snapshot_is_writable ||
           code->snapshot.channel->reports.family.strangers;
}

bool code_is_unwatched(const struct code *code)
{
    return code->unwatched || code->untold || code->snapshot_is_writable;
}
