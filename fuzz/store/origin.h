/* origin.h: where an input came from, and how its file's name says so (docs/output.md). */
#pragma once
#include "util/base.h"

enum origin_kind {
    ORIGIN_UNKNOWN,
    ORIGIN_SEED,
    ORIGIN_MUTANT,
    ORIGIN_IMPORT,
};

/* Plain data. */
struct origin {
    enum origin_kind kind;
    uint32_t source;         /* the id of a mutant's parent, or of an import in its peer's queue */
    uint64_t ms, executions; /* how far the campaign had got */
    uint64_t chance;         /* that it ran under; CHANCE_REAL if it had none */
    unsigned depth;          /* how many changes were stacked, or 0 */
    bool new_edge;
    bool replaces;
    uint32_t replaced; /* with `replaces`: the id of the entry whose place it takes */
    char name[200];    /* the seed's file, the mutant's operation, or the import's peer */
};

struct origin origin_make(enum origin_kind kind, const char *name, uint32_t source);

/* A seed that comes from an earlier queue keeps its first name. */
struct origin origin_of_seed(const char *file_name);

/* The part of a file's name that says all this. The caller frees it. */
char *origin_format(const struct origin *origin);

/* Read a saved input's whole name, ours or afl-fuzz's. Unknown fields are passed over. */
struct origin origin_parse(const char *file_name);
