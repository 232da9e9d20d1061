#include "fuzz/crash/known_bugs.h"

#include <inttypes.h>
#include <time.h>

#include "fuzz/crash/crash_group.h"
#include "fuzz/crash/crash_report.h"
#include "fuzz/crash/likeness.h"
#include "util/alloc.h"

void known_bugs_open(struct known_bugs *known)
{
    bug_list_load(&known->list, known->directory, known->folder);
}

void known_bugs_close(struct known_bugs *known)
{
    bug_list_free(&known->list);
    table_free(&known->unsaved);
}

static bool is_present(const struct bug *bug)
{
    return !bug->fixed && !bug->unproven;
}

struct bug *known_bugs_find(const struct known_bugs *known, const struct crash *crash)
{
    if (!crash_has_cause(crash))
        return NULL;
    struct bug *by_alias = NULL;
    array_each (bug, &known->list) {
        if (is_present(bug) && bug_has_signature(bug, crash->signature))
            return bug;
        if (is_present(bug) && bug_has_signature(bug, crash->alias))
            by_alias = by_alias ?: bug;
    }
    return by_alias;
}

size_t known_bugs_count_open(const struct known_bugs *known)
{
    size_t count = 0;
    array_each (bug, &known->list)
        count += !bug->fixed && !bug_ids_hold(known->setup.ignored, bug->signature);
    return count;
}

struct crash_setup known_bugs_setup(const struct known_bugs *known, const struct bug *bug)
{
    struct crash_setup setup = known->setup;
    setup.chance = bug->chance;
    setup.expected = bug->outcome;
    return setup;
}

int known_bugs_save(const struct known_bugs *known, struct bug *bug, const struct crash *crash,
                    const struct crash_setup *setup, struct bytes input, struct error *error)
{
    AUTO_FREE char *path = bug_input_path(bug, setup->target->extension);
    json_auto_t *report = crash_report(crash, setup, path);
    build_stamp_note_modules(known->stamp, crash, setup->program, report);
    uint64_t before = is_present(bug) ? bug->current_signature : 0;
    if (!before)
        array_free(&bug->aliases);
    bug->build = build_stamp_of(known->stamp, report, setup->target->argv);
    bug->current_signature = crash->signature;
    bug_add_signature(bug, before);
    bug_add_signature(bug, crash->alias);
    bug->rules = GROUPING_RULES;
    bug->unproven = false;
    if (bug->fixed)
        bug->reopened = time(NULL);
    bug->fixed = 0;
    return bug_save(bug, report, input, error);
}

/* The bug of an earlier build that `crash` shows on another input than its own, or NULL. */
static struct bug *find_earlier(const struct known_bugs *known, const struct crash *crash,
                                const struct crash_setup *setup)
{
    json_auto_t *report = NULL;
    array_each (bug, &known->list) {
        if (is_present(bug))
            continue;
        report = report ?: crash_report(crash, setup, "input");
        bool is_unmoved = (bug->current_signature ?: bug->signature) == crash->signature;
        if ((is_unmoved && likeness_allows(bug->report, report, crash)) ||
            likeness_shows(bug->report, report))
            return bug;
    }
    return NULL;
}

static bool has_id(const struct known_bugs *known, uint64_t id)
{
    array_each (bug, &known->list)
        if (bug->signature == id)
            return true;
    return false;
}

/* After a rebuild, a bug may lie where another did when that got its ID. */
static struct bug *add_new(struct known_bugs *known, uint64_t id)
{
    while (has_id(known, id))
        id++;
    char *directory = alloc_format("%s/%s/%016" PRIx64, known->directory, known->folder, id);
    array_push(&known->list,
               (struct bug){.signature = id, .directory = directory, .found = time(NULL)});
    return &known->list.items[known->list.count - 1];
}

int known_bugs_add(struct known_bugs *known, const struct crash *crash,
                   const struct crash_setup *setup, struct bytes input, struct bug **bug,
                   struct error *error)
{
    if ((*bug = known_bugs_find(known, crash))) {
        (*bug)->crashes++;
        bug_add_signature(*bug, crash->signature);
        bug_add_signature(*bug, crash->alias);
        *table_slot(&known->unsaved, (*bug)->signature) = 1;
        return 0;
    }
    *bug = find_earlier(known, crash, setup) ?: add_new(known, crash->signature);
    (*bug)->crashes++;
    (*bug)->minimized = false;
    /* It has stayed away before, perhaps by luck. */
    if ((*bug)->steadiness == STEADINESS_STEADY)
        (*bug)->steadiness = STEADINESS_UNKNOWN;
    int code = known_bugs_save(known, *bug, crash, setup, input, error);
    return code ? code : 1;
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
