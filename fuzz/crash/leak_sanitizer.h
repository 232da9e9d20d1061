/* leak_sanitizer.h: has a build with LeakSanitizer look for leaks by itself. That stops the threads
 * with ptrace, so slime-pt lets go of the run as it turns to its input, and only reads the report.
 */
#pragma once
#include "fuzz/crash/crash_setup.h"

/* Whether the target has it, as AddressSanitizer builds do. */
bool leak_sanitizer_is_in(const struct crash_setup *setup);

/* Add a record with a stack and an `allocation` to `*records` for each leak that no other leads to.
 */
int leak_sanitizer_run(struct crash **records, const struct crash_setup *setup, struct bytes input,
                       struct error *error);
