/* crash_group.h: gives crashes of one bug the same signature, and others a different one. It is
 * made of file names and ELF addresses only, so it is the same in every process. */
#pragma once
#include "fuzz/crash/crash_record.h"

/* Rises whenever a crash may get another signature than before, so that stored bugs get theirs. */
#define GROUPING_RULES 1

/* Once the kind is known: fill in the signature and the place. */
void crash_group(struct crash *crash);

/* The part of `kind` that the crashes of one bug share. */
const char *crash_group_class(const char *kind);
