/* branch.h: a plain record of control flow: what the translator logs and the PT encoder reads. */
#pragma once
#include "util/base.h"

enum branch_kind {
    BRANCH_TAKEN,     /* conditional */
    BRANCH_NOT_TAKEN, /* conditional; `to` is the next instruction */
    BRANCH_JUMP,
    BRANCH_CALL,
    BRANCH_INDIRECT_JUMP,
    BRANCH_INDIRECT_CALL,
    BRANCH_RETURN,
    BRANCH_SYSCALL,   /* the instruction at `from` entered the kernel; no `to` */
    BRANCH_INTERRUPT, /* a fault, signal or switch of threads before `from` ran; no `to` */
    BRANCH_RESUME,    /* user code starts or goes on at `to`; no `from` */
};

/* Addresses are those of the process. */
struct branch {
    uint64_t from, to;
    enum branch_kind kind;
};
