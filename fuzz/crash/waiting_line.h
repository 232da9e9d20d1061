/* waiting_line.h: inputs that wait for a check, oldest first. A zeroed line is empty. */
#pragma once
#include "util/array.h"

struct waiting_input {
    struct bytes input;
    uint32_t source; /* the queue entry that it is, or comes from */
    uint64_t chance;
    bool is_entry;
};

struct waiting_line {
    ARRAY(struct waiting_input) inputs; /* those before `next` are done */
    size_t next;
};

static inline size_t waiting_line_length(const struct waiting_line *line)
{
    return line->inputs.count - line->next;
}

/* The line gets a copy of the bytes. */
void waiting_line_add(struct waiting_line *line, struct waiting_input waiting);
/* From a line that is not empty. The caller frees the bytes. */
struct waiting_input waiting_line_take(struct waiting_line *line);
void waiting_line_clear(struct waiting_line *line);
