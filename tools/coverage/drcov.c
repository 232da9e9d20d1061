#include "tools/coverage/drcov.h"

#include <inttypes.h>
#include <sys/user.h>

#include "util/alloc.h"
#include "util/text.h"

/* Readers want modules apart, so those that can lie anywhere get places that are made up. */
#define FIRST_BASE   ((uint64_t)0x7f00 << 32)
#define BASE_SPACING ((uint64_t)1 << 32)

struct record {
    uint32_t offset; /* from the module's base */
    uint16_t size, module;
};
typedef ARRAY(struct record) record_list;

static uint64_t lowest_address(const struct module *module)
{
    return module->segments.items[0].start / PAGE_SIZE * PAGE_SIZE;
}

static void write_module(FILE *out, const struct module *module, size_t number)
{
    uint64_t low = lowest_address(module);
    uint64_t high = ROUND_UP(module->segments.items[module->segments.count - 1].end, PAGE_SIZE);
    uint64_t base = module->fixed_address ? low : FIRST_BASE + number * BASE_SPACING;
    AUTO_FREE char *path = text_printable(module->path);
    fprintf(out,
            "%3zu, 0x%016" PRIx64 ", 0x%016" PRIx64 ", 0x%016" PRIx64
            ", 0x00000000, 0x00000000, %s\n",
            number, base, base + high - low, module->entry ? base + module->entry - low : 0, path);
}

static bool counts(const struct coverage *coverage, location place)
{
    return executed_holds(&coverage->covered->executed, place) &&
           !executed_holds(&coverage->other->executed, place);
}

/* A block may have run only in part, up to a call that did not return. */
static void add_block(record_list *records, const struct coverage *coverage, uint16_t number,
                      const struct block *block)
{
    const struct module *module = coverage->modules.items[number].module;
    bool goes_on = false;
    for (uint64_t at = block->start; at < block->start + block->size; at++) {
        bool ran = counts(coverage, location_make(module->index, at));
        if (ran && goes_on && records->items[records->count - 1].size < UINT16_MAX)
            records->items[records->count - 1].size++;
        else if (ran)
            array_push(records,
                       (struct record){(uint32_t)(at - lowest_address(module)), 1, number});
        goes_on = ran;
    }
}

static void add_module(record_list *records, const struct coverage *coverage, uint16_t number)
{
    const struct module_coverage *module = &coverage->modules.items[number];
    array_each (function, &module->list) {
        if (!function->blocks.covered)
            continue;
        location start = location_make(module->module->index, function->extent.start);
        const struct graph *graph = reach_graph(coverage->covered->reach, start);
        array_each (block, &graph->blocks)
            add_block(records, coverage, number, block);
    }
}

void drcov_write(FILE *out, const struct coverage *coverage)
{
    fprintf(out,
            "DRCOV VERSION: 2\nDRCOV FLAVOR: drcov\nModule Table: version 2, count %zu\n"
            "Columns: id, base, end, entry, checksum, timestamp, path\n",
            coverage->modules.count);
    record_list records = {0};
    for (size_t i = 0; i < coverage->modules.count; i++) {
        write_module(out, coverage->modules.items[i].module, i);
        add_module(&records, coverage, (uint16_t)i);
    }
    fprintf(out, "BB Table: %zu bbs\n", records.count);
    if (records.count)
        fwrite(records.items, sizeof *records.items, records.count, out);
    array_free(&records);
}
