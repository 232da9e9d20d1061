#include "tools/coverage/entry.h"

#include <string.h>

#include "forkserver/harness.h"
#include "util/alloc.h"

/* Its address in `module`, or 0. `is_own`: that is the command's own program or library. */
static uint64_t find_in(const struct module *module, bool is_own, const char *entry)
{
    const char *plus = strstr(entry, "+0x");
    if (plus)
        return strncmp(module->name, entry, (size_t)(plus - entry)) == 0
                   ? harness_find(module, plus + 1).start
                   : 0;
    return is_own || strncmp(entry, "0x", 2) != 0 ? harness_find(module, entry).start : 0;
}

bool entry_add(struct covered *covered, const struct subject *subject)
{
    const char *entry = subject ? subject->options.target.entry : NULL;
    if (!entry)
        return false;
    AUTO_FREE char *own_path = subject_program(subject);
    const struct program *program = covered->reach->program;
    location found = 0;
    for (uint32_t i = 0; i < program_module_count(program); i++) {
        const struct module *module = program_module(program, i);
        bool is_own = own_path && strcmp(module->path, own_path) == 0;
        uint64_t address = table_find(&covered->modules, i) ? find_in(module, is_own, entry) : 0;
        if (address && (is_own || !found))
            found = location_make(i, address);
    }
    if (found)
        array_push(&covered->entries, found);
    return true;
}
