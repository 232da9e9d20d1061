#include "tests/props/vectors.h"

#include <string.h>

#include "props/symbols.h"
#include "tests/support/unit.h"
#include "util/alloc.h"

struct module *vectors_open(struct program *program, const char *build)
{
    const char *root = getenv("SLIME_BUILD");
    AUTO_FREE char *path = alloc_format("%s/tests/props/vectors-%s", root ? root : "build", build);
    struct module *module = NULL;
    struct error error;
    if (program_open_module(program, path, &module, &error))
        fail_msg("%s", error.message);
    return module;
}

uint64_t vectors_address(const struct module *module, const char *label)
{
    size_t count;
    const struct symbol *symbols = symbols_list(module, &count);
    for (size_t i = 0; i < count; i++)
        if (!strcmp(symbols[i].name, label))
            return symbols[i].start;
    fail_msg("there is no label %s", label);
    return 0;
}
