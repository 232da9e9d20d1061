/* fuzz_module.h: reads and analyses any bytes as an ELF file. */
#pragma once
#include "util/base.h"

/* False if the file is refused. Aborts if the analysis contradicts itself. */
bool fuzz_module_analyse(struct bytes content);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
