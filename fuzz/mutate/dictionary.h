/* dictionary.h: tokens for the mutator: the user's (-x), and those found in the target. */
#pragma once
#include "fuzz/mutate/dictionary_line.h"
#include "util/array.h"
#include "util/error.h"
#include "util/rng.h"
#include "util/table.h"

enum token_source {
    TOKEN_USER,
    TOKEN_COMPARED, /* the target compared it with part of an input */
    TOKEN_STATIC,   /* a constant in the target's code */
    TOKEN_SOURCES,
};

struct token {
    uint32_t offset, size;
};

/* A zeroed dictionary is empty. */
struct dictionary {
    ARRAY(struct token) tokens[TOKEN_SOURCES];
    ARRAY(uint8_t) text;
    struct table known; /* hashes of the tokens */
};

/* Add the tokens of one -x argument: FILE, FILE@LEVEL or DIRECTORY. Each bad line is skipped with
 * a note that gives its number. Finding no token at all is an error. */
int dictionary_load(struct dictionary *dictionary, const char *argument, const struct notes *notes,
                    struct error *error);

/* Add the tokens up to `level` in the text of a dictionary file, which notes call `name`. Returns
 * how many lines hold a token, of whatever level. */
size_t dictionary_parse(struct dictionary *dictionary, struct bytes text, const char *name,
                        unsigned long level, const struct notes *notes);

/* Add one token, unless it is empty, above DICTIONARY_TOKEN_LIMIT or known from that source. */
void dictionary_add(struct dictionary *dictionary, enum token_source source, struct bytes token);

/* A token at random, valid until the next addition; empty if there is none. */
struct bytes dictionary_pick(const struct dictionary *dictionary, struct rng *rng);

void dictionary_free(struct dictionary *dictionary);
