/* sys.h: system calls and the few string functions of an agent that has no libc. */
#pragma once
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "forkserver/common/syscall_table.h"

/* Keeps a big variable apart from the small ones; agent.ld orders the groups. */
#define PLACED(group) __attribute__((section(".bss.." #group)))

static inline long sys_raw(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* sys(SYS_name, arguments...) gives the result or -errno. */
#define sys(...) sys_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define sys_padded(number, a, b, c, d, e, f, ...)                                                  \
    sys_raw(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

typedef long call_maker(const struct call *call);
call_maker sys_call;

/* Copy to or from memory that the target named. Returns how many bytes were left at a fault. */
size_t sys_copy(void *to, const void *from, size_t size);

/* Store a call's result for the target. Returns 0 or -EFAULT. */
static inline long sys_give(long address, const void *value, size_t size)
{
    return sys_copy((void *)address, value, size) ? -EFAULT : 0;
}

/* Whether the target's string at `address` has no characters. */
bool sys_is_empty(long address);

/* Copy a string that the target named. False if that faults, or it does not fit. */
bool sys_copy_string(char *to, long from, size_t capacity);

/* Read a file of at most `capacity - 1` bytes and end it with a NUL. */
void sys_read_text(const char *path, char *text, size_t capacity);

/* Write "/proc/self/fd/N" to `path`, which has room for 32 bytes. */
void sys_descriptor_path(char *path, int fd);

/* Those of `events` that hold for `fd` now, and any error. */
int sys_poll(int fd, short events);

/* The letter by which /proc gives the state of a process; or this one, if there is none. */
#define SYS_PROCESS_ENDED 'Z'
char sys_process_state(int pid);

/* What follows `prefix` in `text`, or NULL if it does not start so. */
const char *sys_after(const char *text, const char *prefix);

/* Write decimal digits and a NUL, and return the place of the NUL. */
char *sys_format_number(char *text, unsigned number);
/* Parse the digits at `*text` and step over them. */
uint64_t sys_parse_number(const char **text, unsigned base);
/* The same for the number, perhaps with a sign, that follows the next `mark` and any spaces. */
uint64_t sys_parse_field(const char **text, char mark, unsigned base);

/* Map part of a file, at `address` unless that is 0. Returns the address or -errno. */
typedef long file_mapper(uint64_t address, size_t size, int protection, int fd, size_t offset);
file_mapper sys_map_shared;
/* The same for a file that only the fuzzer writes, so that a fork inherits the pages that are
 * present and need not fault them in again. */
file_mapper sys_map_inherited;
/* Make those pages present. */
void sys_touch(uint64_t start, uint64_t end);

/* Move a new descriptor out of the target's way. Passes a negative one through. */
#define SYS_FIRST_HIDDEN 256
int sys_hide(long fd);
