#include "forkserver/detour.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "forkserver/sandbox/plan.h"
#include "forkserver/tracee.h"
#include "util/alloc.h"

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
    struct file_arguments file = syscall_file_consulted(call);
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

void detour_list(const struct launch *launch, char *list, size_t capacity)
{
    size_t used = 0;
    for (size_t i = 0; launch->changes && i < launch->pins->names.count; i++) {
        const char *name = launch->pins->names.items[i].name;
        AUTO_FREE char *place = detour_to_file(launch, name);
        if (place && used + strlen(name) + strlen(place) + 2 < capacity)
            used += (size_t)sprintf(list + used, "%s%c%s", name, '\0', place) + 1;
    }
    list[used] = '\0';
}
