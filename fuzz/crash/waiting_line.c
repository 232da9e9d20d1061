#include "fuzz/crash/waiting_line.h"

#include "util/alloc.h"

void waiting_line_add(struct waiting_line *line, struct waiting_input waiting)
{
    waiting.input.data = alloc_copy(waiting.input.data, waiting.input.size);
    array_push(&line->inputs, waiting);
}

struct waiting_input waiting_line_take(struct waiting_line *line)
{
    struct waiting_input first = line->inputs.items[line->next++];
    if (!waiting_line_length(line))
        waiting_line_clear(line);
    return first;
}

void waiting_line_clear(struct waiting_line *line)
{
    while (waiting_line_length(line))
        free((void *)line->inputs.items[line->next++].input.data);
    array_free(&line->inputs);
    line->next = 0;
}
