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
