#include "props/gap.h"

#include "props/path.h"

#define ALIGNMENT 16 /* of a function that nothing calls directly */

/* Code between padding, jumps, calls and returns. */
struct run {
    struct extent extent;
    struct flow last;
    bool has_table; /* it ends in a jump through a table that was read */
};

struct switch_jump {
    struct jump_table table; /* first, so that these sort by its address */
    struct run *run;
};
typedef ARRAY(struct switch_jump) switch_list;

/* What one pass over a gap shows. */
struct sweep {
    ARRAY(struct run) runs;
    extent_list jumps; /* from the lower address to the higher */
    ARRAY(uint64_t) called;
};

static void add_jump(struct sweep *sweep, uint64_t from, uint64_t to)
{
    array_push(&sweep->jumps, (struct extent){MIN(from, to), MAX(from, to)});
}

static void sweep_gap(struct sweep *sweep, const struct module *module, struct extent gap)
{
    bool in_run = false;
    for (uint64_t at = gap.start; at < gap.end;) {
        struct bytes code = {module_bytes(module, at).data, gap.end - at};
        size_t padding = instruction_padding(code);
        struct flow flow;
        if (padding || !instruction_flow(&flow, code, at)) {
            at += MAX(padding, 1);
            in_run = false;
            continue;
        }
        if (!in_run)
            array_push(&sweep->runs, (struct run){{at}});
        struct run *run = &sweep->runs.items[sweep->runs.count - 1];
        *run = (struct run){{run->extent.start, flow.next}, flow};
        if (flow.kind == FLOW_CALL)
            array_push(&sweep->called, flow.target);
        else if (flow.target && extent_holds(gap, flow.target))
            add_jump(sweep, at, flow.target);
        /* A call may be the last instruction of a function. */
        in_run = flow_goes_on(&flow) && flow.kind != FLOW_CALL;
        at = flow.next;
    }
    array_sort(sweep->called.items, sweep->called.count, sizeof(uint64_t));
}

/* Whether a call's target lies above `low` and at or below `high`. */
static bool has_called(const struct sweep *sweep, uint64_t low, uint64_t high)
{
    return array_rank(sweep->called.items, sweep->called.count, sizeof(uint64_t), low) !=
           array_rank(sweep->called.items, sweep->called.count, sizeof(uint64_t), high);
}

static bool may_switch(const struct run *run)
{
    return run->last.kind == FLOW_INDIRECT_JUMP && !run->last.slot;
}

/* Take `path` through `run`, with no branch taken, and note a jump through a table at its end. */
static void follow_run(switch_list *switches, struct path *path, struct run *run,
                       const struct module *module)
{
    struct instruction instruction;
    for (uint64_t at = run->extent.start;
         at < run->extent.end && instruction_decode(&instruction, module_bytes(module, at), at);
         at = instruction.flow.next) {
        struct jump_table table;
        path_step(path, &instruction, module);
        if (instruction.flow.kind == FLOW_CONDITIONAL)
            path_branch(path, &instruction, false);
        else if (instruction.flow.kind == FLOW_INDIRECT_JUMP &&
                 path_table(path, &instruction, module, &table))
            array_push(switches, (struct switch_jump){table, run});
    }
}

/* A table's address may be loaded long before its jump, so the code is followed from the last
 * place that is called. Code with no such jump after it is not followed, which saves most time. */
static switch_list find_switches(struct sweep *sweep, const struct module *module)
{
    switch_list switches = {0};
    struct path path = {0};
    struct run *next = sweep->runs.items;
    array_each (run, &sweep->runs) {
        if (has_called(sweep, run->extent.start - 1, run->extent.start)) {
            path = (struct path){0};
            next = run;
        }
        for (; may_switch(run) && next <= run; next++)
            follow_run(&switches, &path, next, module);
    }
    array_sort(switches.items, switches.count, sizeof *switches.items);
    return switches;
}

static bool starts_run(const struct sweep *sweep, uint64_t address)
{
    size_t rank = array_rank(sweep->runs.items, sweep->runs.count, sizeof(struct run), address);
    return rank && sweep->runs.items[rank - 1].extent.start == address;
}

/* With no bound check, a table ends at the next one, or at the first entry outside the gap. */
static size_t most_entries(const switch_list *switches, const struct jump_table *table)
{
    size_t count = table->count ? table->count : JUMP_TABLE_LIMIT;
    size_t next =
        array_rank(switches->items, switches->count, sizeof *switches->items, table->address);
    if (next == switches->count)
        return count;
    return MIN(count, (switches->items[next].table.address - table->address) / table->width);
}

/* Add a jump from each switch to each of its cases that could be taken for a function. */
static void sweep_switches(struct sweep *sweep, const struct module *module, struct extent gap)
{
    switch_list switches = find_switches(sweep, module);
    array_each (each, &switches) {
        size_t count = most_entries(&switches, &each->table);
        for (size_t i = 0; i < count; i++) {
            uint64_t target = jump_table_entry(&each->table, module, i);
            if (!extent_holds(gap, target) && !each->table.check)
                break;
            if (starts_run(sweep, target)) {
                add_jump(sweep, each->run->extent.end - 1, target);
                each->run->has_table = true;
            }
        }
    }
    array_free(&switches);
}

/* A call is taken to return unless padding follows it. */
static bool runs_into(const struct run *run, uint64_t next)
{
    return flow_goes_on(&run->last) && (run->last.kind != FLOW_CALL || run->extent.end == next);
}

static bool has_prologue(const struct module *module, uint64_t address)
{
    struct instruction first;
    return instruction_decode(&first, module_bytes(module, address), address) &&
           (first.info.mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
            first.info.mnemonic == ZYDIS_MNEMONIC_PUSH);
}

/* A function starts where a call lands, or at an aligned address that code neither runs into nor
 * jumps across. A jump across a call's target is a tail call, and holds nothing together. The cases
 * of a switch whose table was not found look the same, so after one it also takes a prologue. */
extent_list gap_divide(const struct module *module, struct extent gap)
{
    struct sweep sweep = {0};
    sweep_gap(&sweep, module, gap);
    sweep_switches(&sweep, module, gap);
    array_sort(sweep.jumps.items, sweep.jumps.count, sizeof(struct extent));
    extent_list found = {0};
    uint64_t jumped_to = 0;
    size_t passed = 0;
    bool switches = false;
    array_each (run, &sweep.runs) {
        uint64_t start = run->extent.start;
        if (!found.count || has_called(&sweep, start - 1, start) ||
            (start % ALIGNMENT == 0 && jumped_to < start && !runs_into(run - 1, start) &&
             (!switches || has_prologue(module, start)))) {
            array_push(&found, run->extent);
            switches = false;
        }
        found.items[found.count - 1].end = run->extent.end;
        for (; passed < sweep.jumps.count && sweep.jumps.items[passed].start < run->extent.end;
             passed++) {
            struct extent jump = sweep.jumps.items[passed];
            if (!has_called(&sweep, jump.start, jump.end))
                jumped_to = MAX(jumped_to, jump.end);
        }
        switches |= may_switch(run) && !run->has_table && jumped_to < run->extent.end;
    }
    array_free(&sweep.runs);
    array_free(&sweep.jumps);
    array_free(&sweep.called);
    return found;
}
