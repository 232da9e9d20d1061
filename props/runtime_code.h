/* runtime_code.h: finds a sanitizer's runtime and libFuzzer where they are linked into a module.
 * Like the language runtimes, they are not traced. */
#pragma once
#include "props/module.h"

bool runtime_code_holds(const struct module *module, uint64_t address);
