/* as_json.h: coverage for programs (docs/coverage.md). */
#pragma once
#include <jansson.h>

#include "props/coverage.h"

/* Add `modules` and `stuck` to `object`. In a comparison, each count also has `only`. */
void as_json_add(json_t *object, const struct coverage *coverage, bool compared);
