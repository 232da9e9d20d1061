/* references.h: the constants that code refers to. A runtime's function is known by its messages
 * even in a stripped static program, and nothing that the program prints can imitate that. */
#pragma once
#include "fuzz/crash/stack.h"

typedef ARRAY(uint64_t) address_list;

/* Add the addresses that `code`, which is in the process, computes or loads from. Jumps and calls
 * add none. */
void references_list(const struct stack *stack, struct extent code, address_list *addresses);
/* Add those that it calls directly. */
void references_list_callees(const struct stack *stack, struct extent code,
                             address_list *addresses);

/* A text of C with its end. Those of Rust and Go have none, and are given with TEXT_START. */
#define WHOLE_TEXT(text) ((struct bytes){(const uint8_t *)(text), sizeof(text)})
#define TEXT_START(text) ((struct bytes){(const uint8_t *)(text), sizeof(text) - 1})

/* Whether the function of `frame` refers to `text`. */
bool references_text(const struct stack *stack, const struct frame *frame, struct bytes text);
/* Whether it does so just for the call that it is making. */
bool references_argument(const struct stack *stack, const struct frame *frame, struct bytes text);
/* Whether the function of `frame` loads this number. */
bool references_number(const struct stack *stack, const struct frame *frame, uint64_t wanted);

/* The ELF address at which `module` holds `text`, or 0. */
uint64_t references_find_text(const struct module *module, struct bytes text);
/* The ELF address of some code that refers to `text`, or 0. */
uint64_t references_find_user(const struct module *module, struct bytes text);
