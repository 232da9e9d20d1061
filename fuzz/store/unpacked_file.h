/* unpacked_file.h: keeps the code that a packed program has unpacked, so that its edges can be read
 * without running it. All instances of an output directory share one copy. */
#pragma once
#include "props/module.h"

/* The path of that copy, relative to an instance's directory. The caller frees it. */
char *unpacked_file_path(const struct module *module);

/* Write it, unless that has been done since `module` was made. */
int unpacked_file_save(const char *instance, const struct module *module, struct error *error);
