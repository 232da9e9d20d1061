/* check_names.h: the checks as they are named in options and reports. */
#pragma once
#include "forkserver/common/checks.h"
#include "util/base.h"

#define CHECK_NAMES "heap, stack, global, uninitialized, leak"

/* Their names, with commas between. The caller frees it. */
char *check_names_format(check_set checks);
/* The reverse. Returns 0 if any name is unknown. */
check_set check_names_parse(const char *text);
