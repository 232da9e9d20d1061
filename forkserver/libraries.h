/* libraries.h: finds a library that is named as the target, and the sanitizer that it needs. The
 * caller frees each result. */
#pragma once
#include "props/module.h"

/* The path of the library with this bare name, or NULL: here, on LD_LIBRARY_PATH or the system's.
 */
char *libraries_search(const char *name);

/* The sanitizer's runtime that has to be loaded before `library`, or NULL. */
char *libraries_sanitizer(const struct module *library);
