/* tracee.h: looks into one thread that is stopped under ptrace. */
#pragma once
#include <sys/stat.h>
#include <sys/types.h>
#include <sys/user.h>

#include "forkserver/common/syscall_table.h"

/* These return whether all of it could be copied. */
bool tracee_read(pid_t tid, uint64_t address, void *out, size_t size);
bool tracee_write(pid_t tid, uint64_t address, const void *data, size_t size);
/* 0 if it cannot be read. */
uint64_t tracee_word(pid_t tid, uint64_t address);

struct user_regs_struct tracee_registers(pid_t tid);

/* An address on its stack that it does not use, and nor anything below. */
uint64_t tracee_scratch(pid_t tid);

/* At the entry of a system call: make `call` in its place. */
void tracee_replace_call(pid_t tid, const struct call *call);

/* The file that it would name by `descriptor`, which may be AT_FDCWD, and the string at `path`,
 * which may be 0. All zero if there is none. */
struct stat tracee_file(pid_t tid, int descriptor, uint64_t path);
struct stat tracee_descriptor(pid_t tid, int descriptor);

/* The absolute path that it means by those, or NULL if the string is empty. The caller frees it. */
char *tracee_path(pid_t tid, int descriptor, uint64_t path);

/* The real path of the program that it runs. The caller frees it. */
char *tracee_program(pid_t tid);

/* The letter that ps shows for it, or 0 if it is gone. It need not be stopped. */
char tracee_state(pid_t tid);

bool tracee_is_thread_of(pid_t process, pid_t tid);
pid_t tracee_process(pid_t tid);

/* Whether `call`, which it is about to make, starts a thread, or a process. */
bool tracee_starts_thread(pid_t tid, const struct call *call);
bool tracee_starts_process(pid_t tid, const struct call *call);
