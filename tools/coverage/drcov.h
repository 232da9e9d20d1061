/* drcov.h: coverage in DynamoRIO's format, which plug-ins of Ghidra, IDA and Binary Ninja read. */
#pragma once
#include <stdio.h>

#include "props/coverage.h"

/* The code that ran, and did not for the other inputs, block by block. */
void drcov_write(FILE *out, const struct coverage *coverage);
