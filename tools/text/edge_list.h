/* edge_list.h: edges by address, as `showmap --addresses` and `decode` print them. */
#pragma once
#include <stdio.h>

#include "props/counts.h"
#include "props/program.h"

/* One line for each edge, sorted: MODULE+0xBRANCH MODULE+0xDESTINATION COUNT. Raw code (pt/image.h)
 * gives bare addresses. */
void edge_list_print(FILE *out, const struct program *program, struct hits hits);
