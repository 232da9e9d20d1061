/* dictionary_line.h: the lines of a dictionary file. */
#pragma once
#include "util/base.h"

#define DICTIONARY_TOKEN_LIMIT 128

struct dictionary_line {
    uint8_t token[DICTIONARY_TOKEN_LIMIT];
    size_t size; /* 0 for a blank line or a comment */
    uint64_t level;
    bool bare; /* it had no quotes */
};

/* Take the next line off `text`. It may end in LF, CRLF or CR. Returns NULL, or what is wrong. */
const char *dictionary_line_take(struct bytes *text, struct dictionary_line *entry);
