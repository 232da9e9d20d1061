/* tokens.h: collects the constants and strings that blocks compare against. */
#pragma once
#include "props/graph.h"

#define TOKEN_LIMIT 32

struct token_text {
    uint8_t size;
    uint8_t data[TOKEN_LIMIT];
};

/* A zeroed struct is empty. */
struct tokens {
    ARRAY(struct token_text) found; /* the caller takes them away */
    struct table seen;              /* by hash: each is found only once */
};

void tokens_scan(struct tokens *tokens, struct code *code, const struct block *block);
void tokens_free(struct tokens *tokens);
