/* kernel_access.h: the memory that a system call of a tracee has filled or taken. */
#pragma once
#include "forkserver/tracees.h"

struct kernel_access {
    uint64_t start;
    uint64_t asked, used; /* how many bytes; a call that failed at a bad address has used all */
    bool is_write;
};
typedef ARRAY(struct kernel_access) kernel_access_list;

/* At the entry of a call: ask for its TRACEE_RETURN if it has buffers. */
void kernel_access_await(const struct tracee_stop *stop);

/* Append the buffers of `call`, which has given `result`, up to the last that it came to. */
void kernel_access_list_add(kernel_access_list *list, pid_t thread, const struct call *call,
                            long result);
