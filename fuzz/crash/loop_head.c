#include "fuzz/crash/loop_head.h"

#include "util/alloc.h"

void loop_head_decode(step_list *steps, struct bytes code, uint64_t address)
{
    struct flow flow;
    for (size_t done = 0; done < code.size; done = flow.next - address) {
        if (!instruction_flow(&flow, (struct bytes){code.data + done, code.size - done},
                              address + done))
            return;
        array_push(steps, (struct step){address + done, flow});
    }
}

struct step *loop_head_step(const step_list *steps, uint64_t address)
{
    size_t rank = array_rank(steps->items, steps->count, sizeof *steps->items, address);
    return rank && steps->items[rank - 1].address == address ? &steps->items[rank - 1] : NULL;
}

struct search {
    const step_list *steps;
    bool *seen;
    ARRAY(const struct step *) queue;
};

static void visit(struct search *search, uint64_t address)
{
    const struct step *step = loop_head_step(search->steps, address);
    if (!step || search->seen[step - search->steps->items])
        return;
    search->seen[step - search->steps->items] = true;
    array_push(&search->queue, step);
}

/* Breadth first. What only a jump table or an exception leads to follows in order of address. */
const struct step *loop_head_find(const step_list *steps)
{
    AUTO_FREE bool *seen = alloc_zeroed(steps->count + 1, sizeof *seen);
    struct search search = {steps, seen};
    const struct step *head = NULL;
    size_t next = 0;
    array_each (root, steps) {
        visit(&search, root->address);
        while (!head && next < search.queue.count) {
            const struct step *step = search.queue.items[next++];
            head = step->taken ? step : NULL;
            if (flow_goes_on(&step->flow))
                visit(&search, step->flow.next);
            if (step->flow.kind == FLOW_JUMP || step->flow.kind == FLOW_CONDITIONAL)
                visit(&search, step->flow.target);
        }
    }
    array_free(&search.queue);
    return head;
}

struct link {
    size_t from, to;
};
typedef ARRAY(struct link) link_list;

static void add_link(link_list *links, const step_list *steps, size_t from, uint64_t address)
{
    const struct step *to = loop_head_step(steps, address);
    if (to)
        array_push(links, (struct link){from, (size_t)(to - steps->items)});
}

/* A jump through a table is taken to lead to all that follows no other step. One more node, after
 * the steps, stands for the tables. */
static void find_links(link_list *links, const step_list *steps)
{
    for (size_t i = 0; i < steps->count; i++) {
        const struct flow *flow = &steps->items[i].flow;
        if (flow_goes_on(flow))
            add_link(links, steps, i, flow->next);
        if (flow->kind == FLOW_JUMP || flow->kind == FLOW_CONDITIONAL)
            add_link(links, steps, i, flow->target);
        if (flow->kind == FLOW_INDIRECT_JUMP && !flow->slot)
            array_push(links, (struct link){i, steps->count});
    }
    AUTO_FREE bool *is_led_to = alloc_zeroed(steps->count + 1, sizeof *is_led_to);
    array_each (link, links)
        is_led_to[link->to] = true;
    for (size_t i = 1; i < steps->count; i++)
        if (!is_led_to[i])
            array_push(links, (struct link){steps->count, i});
}

/* What one or more links lead to from `start`, or `backwards` from what they lead there. */
static bool *reach(const link_list *links, size_t count, size_t start, bool backwards)
{
    bool *reached = alloc_zeroed(count + 1, sizeof *reached);
    for (bool grown = true; grown;) {
        grown = false;
        for (size_t i = 0; i < links->count; i++) {
            struct link link = links->items[backwards ? links->count - 1 - i : i];
            size_t from = backwards ? link.to : link.from, to = backwards ? link.from : link.to;
            if ((from == start || reached[from]) && !reached[to])
                grown = reached[to] = true;
        }
    }
    return reached;
}

void loop_head_take_around(step_list *steps, const struct step *step)
{
    link_list links = {0};
    find_links(&links, steps);
    size_t start = (size_t)(step - steps->items);
    AUTO_FREE bool *after = reach(&links, steps->count, start, false);
    AUTO_FREE bool *before = reach(&links, steps->count, start, true);
    for (size_t i = 0; i < steps->count; i++)
        steps->items[i].taken = after[i] && before[i];
    array_free(&links);
}
