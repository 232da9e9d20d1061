#include "forkserver/agent/base/identity.h"

#define PREFIX "/proc/"

static bool names_own_program(const char *rest)
{
    const char *end = sys_after(rest, "self");
    if (!end && identity_real((long)sys_parse_number(&rest, 10)) == thread_self()->pid)
        end = rest;
    return end && !memcmp(end, "/exe", sizeof "/exe");
}

bool identity_real_path(long *address, char path[IDENTITY_PATH_SIZE])
{
    char given[IDENTITY_PATH_SIZE / 8] = "";
    sys_copy(given, (void *)*address, sizeof given - 1);
    const char *rest = sys_after(given, PREFIX);
    if (!rest)
        return false;
    if (agent.program && names_own_program(rest)) {
        sys_descriptor_path(path, agent.program);
        *address = (long)path;
        return true;
    }

    /* The ids are in /proc/PID and /proc/PID/task/TID, where PID may be "self". */
    memcpy(path, PREFIX, sizeof PREFIX);
    char *end = path + strlen(PREFIX);
    for (int part = 0; part < 3 && *rest; part++) {
        bool is_id = *rest >= '1' && *rest <= '9' && (part == 0 || sys_after(rest - 5, "task/"));
        if (is_id)
            end =
                sys_format_number(end, (unsigned)identity_real((long)sys_parse_number(&rest, 10)));
        while (*rest && (*end++ = *rest++) != '/') {
        }
    }
    size_t room = (size_t)(path + IDENTITY_PATH_SIZE - end);
    size_t copied = room - sys_copy(end, (char *)*address + (rest - given), room);
    for (size_t i = 0; i < copied; i++) {
        if (!end[i]) {
            *address = (long)path;
            return true;
        }
    }
    return false;
}
