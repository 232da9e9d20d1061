/* parse.h: what each library of the Parsers set provides to main.c. */
#pragma once
#include <stddef.h>

/* Returns 0 if the library accepts the text. Keeps no state and no memory. */
int parse(const char *text, size_t size);
