#include "props/executed.h"

#define LOOK_AHEAD 16 /* jumps and calls, on the way to a branch that bears a stretch out */

struct fact {
    enum {
        FACT_RAN,      /* the stretch at `place` */
        FACT_LED_TO,   /* the same, unless the edges contradict it */
        FACT_RETURNED, /* the function that holds `place` */
    } kind;
    location place;
};

/* A fact that holds once some function has returned. */
struct waiting {
    struct fact fact;
    uint64_t next; /* for the same function: an index plus one */
};

struct inference {
    struct executed *executed;
    struct traced_code traced;
    struct table branches; /* those with an edge */
    struct table followed; /* the stretches that ran, by their start */
    struct table returned; /* functions */
    ARRAY(struct fact) open;
    ARRAY(struct waiting) waiting;
    struct table first_waiting; /* by function: an index plus one */
};

static struct extent function_around(const struct inference *inference, location place)
{
    struct code *code = reach_code(inference->traced.reach, location_module(place));
    return functions_find(code->functions, location_address(place));
}

/* All code that is in no function counts as one, for each module. */
static location function_of(const struct inference *inference, location place)
{
    return location_make(location_module(place), function_around(inference, place).start);
}

static void learn(struct inference *inference, struct fact fact)
{
    array_push(&inference->open, fact);
}

static void learn_after_return(struct inference *inference, location callee, struct fact fact)
{
    location function = function_of(inference, callee);
    if (table_find(&inference->returned, function)) {
        learn(inference, fact);
        return;
    }
    uint64_t *first = table_slot(&inference->first_waiting, function);
    array_push(&inference->waiting, (struct waiting){fact, *first});
    *first = inference->waiting.count;
}

static void note_return(struct inference *inference, location place)
{
    location function = function_of(inference, place);
    if (table_find(&inference->returned, function))
        return;
    table_slot(&inference->returned, function);
    for (uint64_t number = table_get(&inference->first_waiting, function); number;
         number = inference->waiting.items[number - 1].next)
        learn(inference, inference->waiting.items[number - 1].fact);
}

static bool is_call(const struct stretch *stretch)
{
    return stretch->ending == FLOW_CALL || stretch->ending == FLOW_INDIRECT_CALL;
}

/* What follows when the code that a stretch has called or jumped to returns. */
static struct fact sequel(const struct stretch *stretch)
{
    return is_call(stretch) ? (struct fact){FACT_LED_TO, stretch->end}
                            : (struct fact){FACT_RETURNED, stretch->last};
}

static bool ends_function(const struct inference *inference, const struct stretch *stretch)
{
    return function_around(inference, stretch->last).end == location_address(stretch->end);
}

static void note_transfer(struct inference *inference, const struct stretch *from, location to)
{
    bool matters = is_call(from) ? !ends_function(inference, from)
                                 : function_of(inference, from->last) != function_of(inference, to);
    if (matters)
        learn_after_return(inference, to, sequel(from));
}

static bool is_contradicted(const struct inference *inference, struct stretch stretch)
{
    for (int i = 0; i < LOOK_AHEAD && stretch.target; i++)
        stretch = stretch_read(&inference->traced, stretch.target);
    return stretch.ending == FLOW_CONDITIONAL && !table_find(&inference->branches, stretch.last);
}

static void learn_all(struct inference *inference, location_list *places)
{
    array_each (place, places)
        learn(inference, (struct fact){FACT_LED_TO, *place});
    array_free(places);
}

static void follow(struct inference *inference, const struct stretch *stretch)
{
    table_slot(&inference->followed, stretch->start);
    for (location at = stretch->start; at < stretch->end; at++)
        *table_slot(&inference->executed->chunks, at / 64) |= (uint64_t)1 << at % 64;

    location_list callbacks = {0};
    stretch_callbacks(&inference->traced, stretch, &callbacks);
    learn_all(inference, &callbacks);
    bool has_edges = stretch->by_edge && table_find(&inference->branches, stretch->last);
    if (stretch->ending == FLOW_RETURN) {
        note_return(inference, stretch->last);
    } else if (stretch->ending == FLOW_SYSCALL) {
        learn(inference, (struct fact){FACT_LED_TO, stretch->end});
    } else if (stretch->target) {
        /* The loader may have bound a name to another module's function. */
        learn(inference, (struct fact){stretch->import ? FACT_LED_TO : FACT_RAN, stretch->target});
        note_transfer(inference, stretch, stretch->target);
    } else if (stretch->comes_back && !has_edges &&
               !(is_call(stretch) && ends_function(inference, stretch))) {
        learn(inference, sequel(stretch));
    }
}

static void settle(struct inference *inference)
{
    while (inference->open.count) {
        struct fact fact = inference->open.items[--inference->open.count];
        if (fact.kind == FACT_RETURNED) {
            note_return(inference, fact.place);
        } else if (!table_find(&inference->followed, fact.place)) {
            struct stretch stretch = stretch_read(&inference->traced, fact.place);
            if (fact.kind == FACT_RAN || !is_contradicted(inference, stretch))
                follow(inference, &stretch);
        }
    }
}

/* The block that always comes before this one, or NULL. */
static const struct block *only_predecessor(const struct graph *graph, const struct block *block)
{
    const struct block *found = NULL;
    size_t count = block->start == graph->function.start;
    array_each (other, &graph->blocks)
        if (graph_successor_index(graph, other, block->start) >= 0) {
            found = other;
            count++;
        }
    return count == 1 && found && !block_branches(found) ? found : NULL;
}

/* For a branch that ran, though no edge leads to it. Control came from code that is not traced, as
 * in a signal handler or a catch block, or was there already when the snapshot was taken. */
static void trace_back(struct inference *inference, location branch)
{
    uint32_t module = location_module(branch);
    const struct graph *graph = reach_graph(inference->traced.reach, branch);
    const struct block *block = graph ? graph_find(graph, location_address(branch)) : NULL;
    learn(inference, (struct fact){FACT_RAN, branch});
    for (location last = branch; block && !executed_holds(inference->executed, last);) {
        for (location at = location_make(module, block->start); at <= last;
             at = MAX(stretch_read(&inference->traced, at).end, at + 1))
            learn(inference, (struct fact){FACT_RAN, at});
        settle(inference);
        block = only_predecessor(graph, block);
        last = block ? location_make(module, block_last(block)) : 0;
    }
    settle(inference);
}

/* A function that has run was entered at its start, unless it is a part of another. */
static void enter_function(struct inference *inference, location inside)
{
    location start = function_of(inference, inside);
    if (!location_address(start) || executed_holds(inference->executed, start))
        return;
    const struct code *code = reach_code(inference->traced.reach, location_module(start));
    if (eh_frame_at(code->unwind_tables, location_address(start)) <= STACK_FRAME_EMPTY)
        learn(inference, (struct fact){FACT_LED_TO, start});
    settle(inference);
}

static void enter_modules(struct inference *inference, const edge_list *edges)
{
    location_list entries = {0};
    array_each (edge, edges) {
        uint32_t module = location_module(edge->branch);
        if (!table_find(&inference->traced.modules, module))
            stretch_module_entries(program_module(inference->traced.reach->program, module),
                                   &entries);
        table_slot(&inference->traced.modules, module);
    }
    learn_all(inference, &entries);
}

void executed_infer(struct executed *executed, struct reach *reach, const edge_list *edges,
                    const location_list *entries)
{
    struct inference inference = {executed, {reach}};
    array_each (edge, edges) {
        table_slot(&inference.branches, edge->branch);
        learn(&inference, (struct fact){FACT_RAN, edge->destination});
        struct stretch branch = stretch_read(&inference.traced, edge->branch);
        note_transfer(&inference, &branch, edge->destination);
    }
    enter_modules(&inference, edges);
    array_each (entry, entries)
        learn(&inference, (struct fact){FACT_RAN, *entry});
    settle(&inference);
    array_each (edge, edges) {
        enter_function(&inference, edge->branch);
        if (!executed_holds(executed, edge->branch))
            trace_back(&inference, edge->branch);
    }
    table_free(&inference.branches);
    table_free(&inference.traced.modules);
    table_free(&inference.followed);
    table_free(&inference.returned);
    table_free(&inference.first_waiting);
    array_free(&inference.open);
    array_free(&inference.waiting);
}

void executed_free(struct executed *executed)
{
    table_free(&executed->chunks);
}

uint64_t executed_bytes(const struct executed *executed, location start, uint64_t size)
{
    uint64_t count = 0;
    for (location at = start, end = start + size; at < end;) {
        uint64_t width = MIN(64 - at % 64, end - at);
        uint64_t bits = table_get(&executed->chunks, at / 64) >> at % 64;
        count += (uint64_t)__builtin_popcountll(bits << (64 - width));
        at += width;
    }
    return count;
}
