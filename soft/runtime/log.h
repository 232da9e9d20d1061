/* log.h: writes the branch and comparison logs. */
#pragma once
#include "forkserver/agent/base/agent.h"
#include "soft/protocol.h"

#define SOFT_ORDERS  ((const struct soft_orders *)ORDERS->tracer)
#define SOFT_REPORTS ((struct soft_reports *)REPORTS->tracer)

/* A register by its number in instructions. */
uint64_t *log_register(struct registers *registers, int number);
/* Its base, plus its index by its scale, plus its displacement. */
uint64_t log_address(struct operand operand, struct registers *registers);

/* Does nothing unless branches are being logged. */
void log_branch(enum branch_kind kind, uint64_t from, uint64_t to);
/* Have the fuzzer take the branches logged so far. */
void log_drain(void);

void log_comparison(const struct compare_gate *gate, struct registers *registers);
