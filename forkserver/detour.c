#include "forkserver/detour.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "forkserver/sandbox/plan.h"
#include "forkserver/tracee.h"
#include "util/alloc.h"

/* The file that a call runs, reads or asks about, if it does nothing else to it. */
static struct file_arguments file_of(const struct call *call)
{
    const struct syscall_row *row = syscall_row(call->number);
    if (call->number == SYS_execve)
        return (struct file_arguments){.path = 1};
    if (call->number == SYS_execveat)
        return (struct file_arguments){.descriptor = 1, .path = 2};
    long flags = syscall_argument(call, row->open_flags, O_WRONLY);
    bool only_reads = !(flags & (O_ACCMODE | O_CREAT | O_TRUNC));
    return only_reads || row->effect == EFFECT_LOOKS ? row->files[0] : (struct file_arguments){0};
}

static char *detour_to_file(const struct launch *launch, const char *name)
{
    AUTO_FREE char *resolved = path_resolve(name);
    const struct pin *pin = pins_find(launch->pins, name);
    if (!pin)
        pin = pins_find(launch->pins, resolved);
    bool is_in_place = pin && !*launch->stand_in_root && strcmp(resolved, pin->path) == 0;
    if (!pin || !pin->stands_in || is_in_place)
        return NULL;
    return alloc_format("%s%s", launch->stand_in_root, pin->path);
}

/* The loader stops searching a directory that it has found missing. */
static char *detour_to_directory(const struct launch *launch, const char *name)
{
    if (!*launch->stand_in_root || access(name, F_OK) == 0)
        return NULL;
    AUTO_FREE char *resolved = path_resolve(name);
    array_each (pin, &launch->pins->files)
        if ((*pin)->stands_in && path_within((*pin)->path, resolved))
            return alloc_format("%s%s", launch->stand_in_root, resolved);
    return NULL;
}

bool detour_call(const struct launch *launch, pid_t tid, const struct call *call)
{
    struct file_arguments file = file_of(call);
    bool only_asks = syscall_row(call->number)->effect == EFFECT_LOOKS;
    if (!launch->pins || !file.path || (only_asks && !launch->changes))
        return false;
    AUTO_FREE char *seen = tracee_path(tid, (int)syscall_argument(call, file.descriptor, AT_FDCWD),
                                       (uint64_t)syscall_argument(call, file.path, 0));
    if (!seen || path_is_kernels(seen) || strcmp(seen, launch->input_path) == 0)
        return false;
    const char *name = pins_real_path(seen);
    if (!only_asks)
        pins_keep(launch->pins, name);
    if (!launch->changes)
        return false;
    AUTO_FREE char *place = detour_to_file(launch, name);
    if (!place && !(place = detour_to_directory(launch, name)))
        return false;
    size_t size = strlen(place) + 1;
    uint64_t address = tracee_scratch(tid) - size;
    if (!tracee_write(tid, address, place, size))
        return false;
    struct call detoured = *call;
    detoured.argument[file.path - 1] = (long)address;
    tracee_replace_call(tid, &detoured);
    return true;
}
