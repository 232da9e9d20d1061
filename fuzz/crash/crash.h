/* crash.h: runs an input on the plain binary, and works out what went wrong and where. */
#pragma once
#include "fuzz/crash/crash_record.h"

/* Borrows what it points to. */
struct crash_setup {
    const struct target *target;
    struct program *program;
    uint64_t timeout_ns;
    const volatile sig_atomic_t *stop; /* NULL, or a flag that ends any wait with -EINTR */
    bool check_heap;                   /* crash_examine() may use the checking allocator */
};

/* Run `input` once as it is. Free `*crash` even after a failure. */
int crash_run_plain(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                    struct error *error);
/* Run it under the checking allocator. Only a heap error counts as a crash: that allocator may
 * change what else a program does. */
int crash_run_checked(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                      struct error *error);
/* After crash_run_plain(): if the setup allows and the input has a heap error, make that the
 * crash, since it is the cause of whatever followed. */
int crash_find_cause(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                     struct error *error);
/* Both steps. */
int crash_examine(struct crash **crash, const struct crash_setup *setup, struct bytes input,
                  struct error *error);

/* Let a crash under the checking allocator say how `plain`, the plain run of its input, ended. */
void crash_note_plain(struct crash *crash, const struct crash *plain);

void crash_free(struct crash *crash);
void crash_cleanup(struct crash **crash);
#define AUTO_CRASH __attribute__((cleanup(crash_cleanup)))

/* Whether the checking allocator can stand in for that of the modules seen so far. */
bool crash_can_check_heap(const struct program *program);
