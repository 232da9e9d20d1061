/* overview.h: a whole output directory, as `status` and `report` show it. */
#pragma once
#include "fuzz/crash/bug.h"
#include "fuzz/store/instances.h"

/* A zeroed struct is empty. */
struct overview {
    instance_list instances;
    size_t running;
    struct stats totals;
    bug_list bugs;     /* the open ones */
    bug_list fixed;    /* bugs whose inputs now end normally */
    bug_list runaways; /* reports on hangs and limits, fixed or not */
    char *command;     /* the target's, as a printable shell command; "" if no instance says */
};

int overview_read(struct overview *overview, const char *directory, struct error *error);
void overview_free(struct overview *overview);

/* Print each bug, hang and limit to standard output, with where its report is and how to reproduce
 * it, and then those that are fixed. */
void overview_print_bugs(const struct overview *overview);

/* "running" or "stopped". */
const char *overview_state(const struct stats *stats);

/* "segv-write in parse_header", printable. The caller frees it. */
char *overview_bug_title(const struct bug *bug);
