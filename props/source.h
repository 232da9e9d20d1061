/* source.h: what a module's code is in its source, as far as debug_file.h finds that out. Strings
 * last as long as the module, and may hold anything. */
#pragma once
#include "props/eh_frame.h"

/* A line of a function. */
struct source_place {
    const char *function; /* not demangled; or NULL */
    const char *file;     /* absolute if the compiler knew its directory; or NULL */
    int line;
    bool inlined; /* the function's code is a copy inside its caller */
};
typedef ARRAY(struct source_place) source_place_list;

/* Append the functions that the instruction at `address` is in: the inlined ones, innermost first,
 * and then always the real one. Each caller has the line of its call. */
void source_frames(const struct module *module, uint64_t address, source_place_list *frames);

/* The real function that holds `address`, with the line that defines it. */
struct source_place source_function(const struct module *module, uint64_t address);

/* The same under its name in the source, which all its parts and specialized copies share, where
 * their symbols are such as NAME.cold. */
struct source_place source_definition(const struct module *module, uint64_t address);

/* "FILE:LINE", or NULL if that is unknown. The caller frees it. */
char *source_place_text(const struct source_place *place);

/* A row of a line table: its code runs from `start` up to `end`, and may be empty. */
struct source_row {
    uint64_t start, end;
    const char *file;
    int line;
    bool statement; /* one begins here; other rows are parts that the optimizer has moved */
};
typedef ARRAY(struct source_row) source_row_list;

/* Where the row's statement is seen to run. One without code of its own shares the next byte. */
static inline struct extent source_row_code(const struct source_row *row)
{
    return (struct extent){row->start, MAX(row->end, row->start + 1)};
}

/* Append all rows that have a line and lie in the module's code. */
void source_rows(const struct module *module, source_row_list *rows);

/* Told of a function that has been inlined, with the line that defines it, and of one stretch of
 * that copy's code. */
typedef void source_copy_handler(void *context, const struct source_place *function,
                                 struct extent code);
void source_inlined_copies(const struct module *module, source_copy_handler *handler,
                           void *context);
