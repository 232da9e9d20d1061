/* likeness.h: compares a bug's report from an earlier build with a new one. Addresses have moved,
 * and functions may have been renamed or inlined. */
#pragma once
#include <jansson.h>

#include "fuzz/crash/crash_record.h"

/* For `crash`, whose report is `new`, on the bug's own input: whether nothing speaks against its
 * being that bug. */
bool likeness_allows(const json_t *old, const json_t *new, const struct crash *crash);

/* For a crash on any input: whether the names alone show it to be that bug. */
bool likeness_shows(const json_t *old, const json_t *new);
