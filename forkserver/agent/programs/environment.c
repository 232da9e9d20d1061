#include "forkserver/agent/programs/environment.h"

#include "forkserver/agent/base/agent.h"

#define VARIABLE    "LD_PRELOAD="
#define ENTRY_LIMIT 4096

static long entries[ENTRY_LIMIT + 2] PLACED(large);
static char variable[2 * PATH_LIMIT] PLACED(large);

static char *append(char *end, const char *text)
{
    while ((*end = *text++))
        end++;
    return end;
}

/* The loader goes by the last such variable, so ours is added behind any other, and takes it in. */
long environment_with_preload(long given)
{
    if (!ORDERS->preload[0])
        return given;
    char *others = append(append(append(variable, VARIABLE), ORDERS->preload), ":");
    size_t count = 0;
    for (long entry; given; entries[count++] = entry) {
        if (count == ENTRY_LIMIT || sys_copy(&entry, (long *)given + count, sizeof entry))
            return given;
        if (!entry)
            break;
        char name[sizeof VARIABLE] = "";
        sys_copy(name, (void *)entry, sizeof name - 1);
        if (sys_after(name, VARIABLE) &&
            !sys_copy_string(others, entry + (long)sizeof name - 1, PATH_LIMIT))
            return given;
    }
    if (sys_after(others, ORDERS->preload))
        return given;
    entries[count] = (long)variable;
    entries[count + 1] = 0;
    return (long)entries;
}
