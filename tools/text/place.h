/* place.h: names of functions and lines of source, made printable. The caller frees each. */
#pragma once
#include <jansson.h>

#include "props/source.h"

/* "FILE:LINE", or NULL if that is unknown. */
char *place_line(const struct source_place *place);

/* The function at `address` as the source spells it, or else "MODULE+0xADDRESS". */
char *place_function(const struct module *module, uint64_t address);

/* The line of the instruction at `address`, or NULL. In an inlined function it goes on:
 * "a.h:3 in inner, inlined at a.c:20". */
char *place_describe(const struct module *module, uint64_t address);

/* As a JSON string. Both give NULL for what is unknown. */
json_t *place_line_json(const struct source_place *place);
json_t *place_text_json(const char *text);
