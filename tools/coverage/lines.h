/* lines.h: coverage by source file, from the line tables of all modules. */
#pragma once
#include "props/coverage.h"

/* One on which a statement or a function begins. */
struct source_line {
    uint64_t number;
    bool ran, ran_for_other;
};

/* A conditional branch instruction. */
struct line_branch {
    uint64_t line;
    location branch;
    bool ran;
    uint64_t inputs[2]; /* that take each side; 0 where the other inputs take it too */
};

/* Of a function's copies, inlined or not, any may have run. */
struct line_function {
    uint64_t line;
    const char *name; /* not demangled; lasts as long as its module */
    bool ran, ran_for_other;
};

/* Each list is in the order of lines, and has nothing twice. */
struct source_file {
    const char *path; /* lasts as long as a module */
    ARRAY(struct source_line) lines;
    ARRAY(struct line_branch) branches;
    ARRAY(struct line_function) functions;
};

struct lines {
    ARRAY(struct source_file) files;       /* by path; each has lines */
    ARRAY(const struct module *) left_out; /* for lack of line tables */
};

struct lines lines_collect(const struct coverage *coverage);
void lines_free(struct lines *lines);
