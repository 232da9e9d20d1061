/* vectors.h: opens the builds of programs/vectors.S, and finds their labels. */
#pragma once
#include "props/module.h"
#include "props/program.h"

/* `build` is "pie" or "fixed". The program owns the module. */
struct module *vectors_open(struct program *program, const char *build);

uint64_t vectors_address(const struct module *module, const char *label);
