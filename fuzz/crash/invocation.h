/* invocation.h: all that it takes to run one input again. A report holds it as its `command`, a
 * `slime-pt run` that works from any directory, and it is read back from there. */
#pragma once
#include "forkserver/command.h"
#include "forkserver/common/checks.h"

/* Owns its strings. A zeroed struct is empty. */
struct invocation {
    char *directory; /* the working directory */
    char *input;
    struct target target; /* after parsing, only its arguments, variables and options */
    uint64_t timeout_ns;  /* or 0 for the default */
    uint64_t chance;      /* or CHANCE_REAL */
    check_set checks;

    string_list arguments, variables, texts; /* for the target to point to */
};

/* Fill in the directory, the input and the target. The variables that steer the loader and the
 * sanitizers are taken from our own environment too. */
void invocation_make(struct invocation *invocation, const struct target *target, const char *input);
/* Returns false if `command` is none of invocation_format()'s. Free it in any case. */
bool invocation_parse(struct invocation *invocation, const char *command);
void invocation_free(struct invocation *invocation);
#define AUTO_INVOCATION __attribute__((cleanup(invocation_free)))

/* The caller frees it. */
char *invocation_format(const struct invocation *invocation);

/* The working directory, and each path below it, is now at `new`. */
void invocation_relocate(struct invocation *invocation, const char *new);
/* The input now lies in `folder`. If the working directory has moved too, follow it. */
void invocation_move(struct invocation *invocation, const char *folder);

/* Run `present`'s build of the program, with the rest as it is. */
void invocation_take_program(struct invocation *invocation, const struct target *present);
/* Run `given`, with the options and variables that it does not set as they are. */
void invocation_take_command(struct invocation *invocation, const struct target *given);

/* Whether `target` has the same arguments and options, whatever the path of its program. */
bool invocation_matches(const struct invocation *invocation, const struct target *target);
/* Whether the input reaches both in the same way, such as by one function. */
bool invocation_has_route_of(const struct invocation *invocation, const struct target *target);
