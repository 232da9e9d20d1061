/* variables.h: the form in which AFL_TARGET_ENV holds the target's variables: A=1 B='x y'. */
#pragma once
#include "forkserver/command.h"

/* Add the NAME=VALUE entries of `text`. */
int variables_parse(string_list *entries, const char *text, struct error *error);

/* The reverse, for NULL-terminated `entries`. The caller frees it. */
char *variables_format(const char *const *entries);

/* The entry that sets the same variable as `entry`, or NULL. `entries` may be NULL. */
const char *variables_find(const char *const *entries, const char *entry);

/* Whether `entry` decides which libraries a program gets. */
bool variables_is_for_loader(const char *entry);
