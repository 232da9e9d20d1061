#include "fuzz/crash/known_bugs.h"

#include "fuzz/crash/crash_report.h"
#include "util/alloc.h"
#include "util/file.h"

struct bug *known_bugs_find(const struct known_bugs *known, const struct crash *crash)
{
    if (crash->result.outcome != OUTCOME_CRASH)
        return NULL;
    array_each (bug, &known->list)
        if (bug->signature == crash->signature || bug->current_signature == crash->signature)
            return bug;
    return NULL;
}

static char *input_path(const struct bug *bug)
{
    return alloc_format("%s/input", bug->directory);
}

struct crash_setup known_bugs_setup(const struct known_bugs *known, const struct bug *bug)
{
    struct crash_setup setup = known->setup;
    setup.chance = bug->chance;
    return setup;
}

int known_bugs_save(const struct known_bugs *known, struct bug *bug, const struct crash *crash,
                    struct bytes input, struct error *error)
{
    AUTO_FREE char *path = input_path(bug);
    struct crash_setup setup = known_bugs_setup(known, bug);
    json_auto_t *report = crash_report(crash, &setup, path);
    return bug_save(bug, report, input, error);
}

bool known_bugs_read_input(const struct bug *bug, char **data, struct bytes *input)
{
    AUTO_FREE char *path = input_path(bug);
    bool readable = file_read(path, INPUT_LIMIT, data, &input->size, &(struct error){0}) == 0;
    input->data = (const uint8_t *)*data;
    return readable;
}

int known_bugs_learn_signature(struct known_bugs *known, struct bug *bug, struct error *error)
{
    AUTO_FREE char *data = NULL;
    struct bytes input;
    if (bug->current_signature || !known_bugs_read_input(bug, &data, &input))
        return 0;
    AUTO_CRASH struct crash *crash = NULL;
    struct crash_setup setup = known_bugs_setup(known, bug);
    int code = crash_examine(&crash, &setup, input, error);
    if (code)
        return code;
    bug->current_signature = bug->signature;
    if (crash->result.outcome != OUTCOME_CRASH || !crash_report_fits_place(crash, bug->place))
        return 0;
    bug->current_signature = crash->signature;
    *table_slot(&known->unsaved, bug->signature) = 1;
    return 0;
}

int known_bugs_save_counts(struct known_bugs *known, struct error *error)
{
    int code = 0;
    array_each (bug, &known->list)
        if (!code && table_get(&known->unsaved, bug->signature))
            code = bug_update(bug, error);
    table_free(&known->unsaved);
    return code;
}
