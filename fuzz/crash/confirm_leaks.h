/* confirm_leaks.h: the confirmer of leaks. One plain run under the checking allocator is stopped at
 * its exit and scanned (leak_scan.h); a second takes the stack of each lost block as it is
 * allocated. A build that has LeakSanitizer is left to that (leak_sanitizer.h). */
#pragma once
#include "fuzz/crash/crash_setup.h"

/* A confirmer (confirmers.h). */
int confirm_leaks(struct crash **found, const struct crash_setup *setup, uint64_t chance,
                  struct bytes input, struct error *error);
