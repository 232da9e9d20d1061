/* harness.h: tells harnesses and libraries from other programs, and finds their functions. */
#pragma once
#include "forkserver/build.h"
#include "props/symbols.h"

#define HARNESS_FUNCTION "LLVMFuzzerTestOneInput"

/* A library that can also be run counts as one only if a function of it `is_called`. */
enum program_kind harness_kind(const struct module *module, bool is_called);

/* The function that `name` stands for: a symbol, a C++ name without its parameters, or an address
 * that starts with 0x. Its start is 0 if there is none. */
struct symbol harness_find(const struct module *module, const char *name);

/* These two work in stripped programs too, and give 0 if they fail. The second is for a program
 * with libFuzzer's or AFL++'s main(). */
uint64_t harness_main(const struct module *module);
uint64_t harness_function(const struct module *module);

/* Whether the dynamic symbols or needed libraries hold this text. */
bool harness_mentions(const struct module *module, const char *text);
/* Whether it is built with AddressSanitizer, MemorySanitizer or ThreadSanitizer. */
bool harness_has_shadow_memory(const struct module *module);
