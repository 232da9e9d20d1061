/* synthetic.h: a random program, and random runs of it whose edges are known by construction. */
#pragma once
#include "props/branch.h"
#include "pt/decoder.h"
#include "pt/noise.h"
#include "util/rng.h"

/* Its parts lie in this order. Only the traced ones pass the filter, and what is between them. */
enum part {
    PART_TRACED,
    PART_RUNTIME,   /* readable but not traced, as libc is */
    PART_GENERATED, /* unreadable */
    PART_LIBRARY,   /* traced */
    PART_OUTSIDE,   /* as the runtime */
    PART_COUNT,
};

struct synthetic {
    struct image image;
    struct synthetic_block *blocks;
    uint8_t *memory;
    int descriptor;
};

typedef ARRAY(struct branch) branch_list;
typedef ARRAY(uint8_t) byte_list;

/* The same seed gives the same code at the same address; only one may exist at a time. */
void synthetic_init(struct synthetic *program, uint64_t seed);
void synthetic_free(struct synthetic *program);

struct filter synthetic_filter(unsigned limit);

/* Append a run of about `length` branches, with system calls and signals, and count its edges. */
void synthetic_run(struct synthetic *program, struct rng *rng, size_t length, bool enters_generated,
                   branch_list *branches, struct counts *counts);

/* The packets of an event that traced only these branches. The caller frees them. */
byte_list synthetic_trace(const branch_list *branches, const struct noise *noise);
