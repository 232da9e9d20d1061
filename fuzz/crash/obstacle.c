#include "fuzz/crash/obstacle.h"

#include <string.h>

#include "fuzz/crash/checkable.h"
#include "fuzz/crash/crash.h"
#include "fuzz/crash/references.h"
#include "fuzz/crash/report_fields.h"
#include "props/module.h"
#include "props/symbols.h"
#include "util/alloc.h"

static bool has_sanitizer(const struct program *program, const char *name)
{
    struct bytes text = {(const uint8_t *)name, strlen(name)};
    for (uint32_t i = 0; i < program_module_count(program); i++)
        if (references_find_text(program_module(program, i), text))
            return true;
    return false;
}

/* Old arguments may name a file that is gone, so that the target gives up on any input. */
static int handles_sample_alike(const struct crash_setup *present, const struct crash_setup *own,
                                struct bytes sample, struct error *error)
{
    struct run_result results[2];
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        struct crash_setup setup = {i ? present->target : own->target, own->program,
                                    own->timeout_ns, own->stop};
        AUTO_CRASH struct crash *crash = NULL;
        int code = crash_run_plain(&crash, &setup, sample, error);
        if (code)
            return code;
        results[i] = crash->result;
    }
    return results[0].outcome == OUTCOME_EXIT &&
           (!results[0].status || results[0].status == results[1].status);
}

struct wanted_global {
    const char *name;
    bool found;
};

static void note_global(void *context, const struct symbol *symbol)
{
    struct wanted_global *wanted = context;
    AUTO_FREE char *name = wanted->found ? NULL : symbols_demangle(symbol->name);
    wanted->found = !name || strcmp(name, wanted->name) == 0;
}

/* The caller frees it. */
static char *check_obstacle(const struct bug *bug, const struct program *program)
{
    if (bug->check == CHECK_HEAP)
        return crash_heap_check_obstacle(program);
    if (bug->check & (CHECK_UNINITIALIZED | CHECK_LEAK) && !report_sanitizer(bug->report))
        return crash_origin_check_obstacle(program, bug->check);
    if (bug->check != CHECK_STACK && bug->check != CHECK_GLOBAL)
        return NULL;
    struct wanted_global global = {
        crash_report_string(json_object_get(bug->report, "global"), "name"),
        bug->check == CHECK_STACK};
    for (uint32_t i = 0; !global.found && i < program_module_count(program); i++)
        symbols_each_object(program_module(program, i), note_global, &global);
    if (!global.found)
        return alloc_format("no symbol gives the size of %s", global.name);
    const char *reason = report_is_fatal(bug->report) ? NULL : crash_bounds_check_obstacle();
    return reason ? alloc_format("%s", reason) : NULL;
}

int obstacle_find(char **obstacle, const struct known_bugs *known, const struct bug *bug,
                  const struct crash_setup *setup, const struct crash *last, struct bytes sample,
                  struct error *error)
{
    *obstacle = NULL;
    bool gave_up = last->result.status != 0;
    const char *sanitizer = report_sanitizer(bug->report);
    const char *missing = gave_up ? build_stamp_missing_module(known->stamp, bug->report) : NULL;
    AUTO_FREE char *no_check = check_obstacle(bug, setup->program);
    if (no_check)
        *obstacle = alloc_format("the %s check that found it cannot run: %s",
                                 bug->check == CHECK_HEAP ? "heap" : "memory", no_check);
    else if (sanitizer && !has_sanitizer(setup->program, sanitizer))
        *obstacle = alloc_format("%s found it, and this build lacks that", sanitizer);
    else if (missing)
        *obstacle = alloc_format("it lay in %s, which is gone", missing);
    if (*obstacle || !gave_up || setup->target == known->setup.target || !sample.data)
        return 0;
    int alike = handles_sample_alike(&known->setup, setup, sample, error);
    if (!alike)
        *obstacle =
            alloc_format("with the arguments that found it, the target now fails on a seed");
    return MIN(alike, 0);
}
