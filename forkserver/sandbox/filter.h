/* filter.h: builds a seccomp filter from rules. The first rule that matches decides, and a call
 * that none matches is allowed. libseccomp has neither that order nor a test of the caller. */
#pragma once
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

#include "util/array.h"

/* Holds if the word at `offset` in struct seccomp_data, masked, is `value`. */
struct condition {
    uint32_t offset, mask, value;
};

#define DATA_BITS(field, mask, value)                                                              \
    ((struct condition){offsetof(struct seccomp_data, field), mask, (uint32_t)(value)})
#define CALL_IS(number) DATA_BITS(nr, ~0U, number)
#define ARCH_IS(audit)  DATA_BITS(arch, ~0U, audit)

/* These look at an argument's low half, which is all that the kernel takes of an int. */
#define ARGUMENT_BITS(index, mask, value) DATA_BITS(args[index], mask, value)
#define ARGUMENT_IS(index, value)         ARGUMENT_BITS(index, ~0U, value)

/* The high half of a 64-bit field. */
#define HIGH_HALF_IS_ZERO(field) ((struct condition){offsetof(struct seccomp_data, field) + 4, ~0U})

#define FAIL_WITH(code) (SECCOMP_RET_ERRNO | (code))

/* A zeroed filter is empty. */
struct filter {
    ARRAY(struct sock_filter) code;
    bool asks; /* some rule has SECCOMP_RET_USER_NOTIF */
};

/* Add a rule: `action` is a SECCOMP_RET_ value, for calls that meet all the conditions. */
#define filter_add(filter, action, ...)                                                            \
    filter_add_rule(filter, action, (struct condition[]){__VA_ARGS__},                             \
                    COUNT_OF(((struct condition[]){__VA_ARGS__})))
void filter_add_rule(struct filter *filter, uint32_t action, const struct condition *conditions,
                     size_t count);

/* Add the rules against what would get past all others: io_uring, and the numbers of x32. */
void filter_refuse_bypasses(struct filter *filter);

/* A process under a filter cannot enter seccomp's strict mode. Add the rules by which that seems to
 * work, so that a program which insists on it still runs. */
void filter_excuse_strict_mode(struct filter *filter);

/* Apply it to the calling process, and free it. `*listener` becomes the descriptor on which to
 * answer the calls that it asks about, or -1. Returns 0 or -errno: -EBUSY if it asks and the
 * process is under another listener already, as everything is in WSL2. */
int filter_apply(struct filter *filter, int *listener);
