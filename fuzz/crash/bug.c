#include "fuzz/crash/bug.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "fuzz/crash/bug_ids.h"
#include "fuzz/crash/crash_report.h"
#include "fuzz/crash/crash_text.h"
#include "fuzz/crash/standalone.h"
#include "fuzz/store/listing.h"
#include "fuzz/store/stored_chance.h"
#include "util/alloc.h"
#include "util/file.h"

static void free_texts(struct bug *bug)
{
    free(bug->kind);
    free(bug->place);
    free(bug->command);
    free(bug->text);
}

void bug_free(struct bug *bug)
{
    free(bug->directory);
    array_free(&bug->aliases);
    json_decref(bug->report);
    free_texts(bug);
    *bug = (struct bug){0};
}

static void take_texts(struct bug *bug)
{
    const json_t *report = bug->report;
    free_texts(bug);
    bug->kind = alloc_format("%s", crash_report_string(report, "kind"));
    bug->place = alloc_format("%s", crash_report_string(report, "place"));
    bug->command = alloc_format("%s", crash_report_string(report, "command"));
    bug->text = crash_text(report);
    bug->chance = stored_chance_parse(crash_report_string(report, "chance"));
    bug->check = report_check(report);
    bug->outcome = report_outcome(report);
}

/* Make the commands right for where the directory is. False if they cannot be read. */
static bool place_commands(struct bug *bug, struct invocation *invocation)
{
    if (!invocation_parse(invocation, crash_report_string(bug->report, "command")))
        return false;
    invocation_move(invocation, bug->directory);
    crash_report_set_commands(bug->report, invocation);
    return true;
}

static uint64_t hex_member(const json_t *report, const char *key)
{
    return strtoull(crash_report_string(report, key), NULL, 16);
}

bool bug_has_signature(const struct bug *bug, uint64_t signature)
{
    return signature &&
           (bug->current_signature == signature ||
            bug_ids_hold((struct bug_ids){bug->aliases.items, bug->aliases.count}, signature));
}

void bug_add_signature(struct bug *bug, uint64_t signature)
{
    if (signature && !bug_has_signature(bug, signature))
        array_push(&bug->aliases, signature);
}

bool bug_load(struct bug *bug, const char *directory)
{
    AUTO_FREE char *path = alloc_format("%s/report.json", directory);
    json_auto_t *stored = json_load_file(path, 0, NULL);
    if (!*crash_report_string(stored, "id") || !json_is_integer(json_object_get(stored, "found")))
        return false;
    *bug = (struct bug){.signature = hex_member(stored, "id"),
                        .current_signature = hex_member(stored, "signature"),
                        .directory = alloc_format("%s", directory),
                        .rules = (unsigned)crash_report_number(stored, "grouping"),
                        .crashes = (uint64_t)crash_report_number(stored, "crashes"),
                        .found = crash_report_number(stored, "found"),
                        .fixed = crash_report_number(stored, "fixed"),
                        .reopened = crash_report_number(stored, "reopened"),
                        .build = hex_member(stored, "build"),
                        .minimized = crash_report_flag(stored, "minimized"),
                        .report = json_copy(stored)};
    const json_t *aliases = json_object_get(stored, "aliases");
    for (size_t i = 0; i < json_array_size(aliases); i++)
        bug_add_signature(bug,
                          strtoull(json_string_value(json_array_get(aliases, i)) ?: "", NULL, 16));
    if (json_object_get(stored, "steady"))
        bug->steadiness =
            crash_report_flag(stored, "steady") ? STEADINESS_STEADY : STEADINESS_FLAKY;
    AUTO_INVOCATION struct invocation invocation;
    place_commands(bug, &invocation);
    bug->outdated = !json_equal(stored, bug->report);
    take_texts(bug);
    return true;
}

char *bug_input_path(const struct bug *bug, const char *extension)
{
    return alloc_format("%s/input%s%s", bug->directory, extension ? "." : "", extension ?: "");
}

int bug_read_input(const struct bug *bug, struct bytes *input, struct error *error)
{
    AUTO_FREE char *path = bug_input_path(bug, NULL);
    char *data = NULL;
    int code = file_read(path, INPUT_LIMIT, &data, &input->size, error);
    input->data = (const uint8_t *)data;
    return code;
}

static int write_file(const struct bug *bug, const char *name, struct bytes content,
                      struct error *error)
{
    AUTO_FREE char *path = alloc_format("%s/%s", bug->directory, name);
    return file_write_durably(path, content, error);
}

static int write_text(const struct bug *bug, const char *name, const char *text,
                      struct error *error)
{
    return write_file(bug, name, (struct bytes){(const uint8_t *)text, strlen(text)}, error);
}

/* Takes over `value`. */
static void set_if(json_t *report, const char *key, bool wanted, json_t *value)
{
    json_object_set_new(report, key, value);
    if (!wanted)
        json_object_del(report, key);
}

static json_t *hex_json(uint64_t number)
{
    return json_sprintf("%016" PRIx64, number);
}

static void note_state(struct bug *bug)
{
    json_t *report = bug->report;
    json_object_update_new(report, json_pack("{sosIsIsbss}", "id", hex_json(bug->signature),
                                             "crashes", (json_int_t)bug->crashes, "found",
                                             (json_int_t)bug->found, "minimized", bug->minimized,
                                             "state", bug->fixed ? "fixed" : "open"));
    set_if(report, "signature", bug->current_signature, hex_json(bug->current_signature));
    json_t *aliases = json_array();
    array_each (alias, &bug->aliases)
        json_array_append_new(aliases, hex_json(*alias));
    set_if(report, "aliases", bug->aliases.count, aliases);
    set_if(report, "grouping", bug->rules, json_integer(bug->rules));
    set_if(report, "build", bug->build, hex_json(bug->build));
    set_if(report, "fixed", bug->fixed, json_integer(bug->fixed));
    set_if(report, "reopened", bug->reopened, json_integer(bug->reopened));
    set_if(report, "steady", bug->steadiness != STEADINESS_UNKNOWN,
           json_boolean(bug->steadiness == STEADINESS_STEADY));
}

int bug_update(struct bug *bug, struct error *error)
{
    /* The user may have removed it. */
    if (access(bug->directory, F_OK))
        return 0;
    note_state(bug);
    AUTO_FREE char *json = json_dumps(bug->report, JSON_INDENT(2));
    AUTO_FREE char *text = alloc_format("%s\n", json);
    return write_text(bug, "report.json", text, error);
}

/* `input` is NULL if it stays as it is. */
static int write_files(struct bug *bug, const struct bytes *input, struct error *error)
{
    AUTO_INVOCATION struct invocation invocation;
    bool has_commands = place_commands(bug, &invocation);
    note_state(bug);
    take_texts(bug);
    bug->outdated = false;
    int code = input ? write_file(bug, "input", *input, error) : 0;
    const char *named = has_commands ? basename(invocation.input) : "input";
    if (!code && input && strcmp(named, "input") != 0)
        code = write_file(bug, named, *input, error);
    AUTO_FREE char *script = has_commands && standalone_exists(bug->report)
                                 ? standalone_script(&invocation, bug->report)
                                 : NULL;
    if (!code && script)
        code = write_text(bug, "reproduce.sh", script, error);
    if (!code)
        code = write_text(bug, "report.txt", bug->text, error);
    return code ? code : bug_update(bug, error);
}

int bug_save(struct bug *bug, json_t *report, struct bytes input, struct error *error)
{
    json_decref(bug->report);
    bug->report = json_incref(report);
    int code = file_make_directories(bug->directory, error);
    return code ? code : write_files(bug, &input, error);
}

int bug_rewrite(struct bug *bug, struct error *error)
{
    return write_files(bug, NULL, error);
}

static bool is_same_bug(const struct bug *a, const struct bug *b)
{
    array_each (alias, &b->aliases)
        if (bug_has_signature(a, *alias))
            return true;
    return a->signature == b->signature || bug_has_signature(a, b->current_signature);
}

/* Takes over `other`. */
static void merge(struct bug *known, struct bug *other)
{
    uint64_t crashes = known->crashes + other->crashes;
    int64_t found = MIN(known->found, other->found);
    if (known->fixed && !other->fixed) {
        bug_free(known);
        *known = *other;
    } else {
        bug_free(other);
    }
    known->crashes = crashes;
    known->found = found;
}

/* Only the first `others` of the list come from other instances. */
static void add_bug(bug_list *bugs, size_t others, struct bug *bug)
{
    for (size_t i = 0; i < others; i++)
        if (is_same_bug(&bugs->items[i], bug)) {
            merge(&bugs->items[i], bug);
            return;
        }
    array_push(bugs, *bug);
}

static int compare_bugs(const void *first, const void *second)
{
    const struct bug *a = first, *b = second;
    if (a->found != b->found)
        return a->found < b->found ? -1 : 1;
    return (a->signature > b->signature) - (a->signature < b->signature);
}

void bug_list_load(bug_list *bugs, const char *instance_directory, const char *folder)
{
    AUTO_FREE char *path = alloc_format("%s/%s", instance_directory, folder);
    name_list names = {0};
    listing_names(&names, path, "");
    size_t others = bugs->count;
    array_each (name, &names) {
        AUTO_FREE char *directory = alloc_format("%s/%s", path, *name);
        struct bug bug;
        if (**name != '.' && bug_load(&bug, directory))
            add_bug(bugs, others, &bug);
    }
    listing_free_names(&names);
    if (bugs->count)
        qsort(bugs->items, bugs->count, sizeof *bugs->items, compare_bugs);
}

void bug_list_take_fixed(bug_list *bugs, bug_list *fixed)
{
    size_t open = 0;
    array_each (bug, bugs) {
        if (!bug->fixed)
            bugs->items[open++] = *bug;
        else if (fixed)
            array_push(fixed, *bug);
        else
            bug_free(bug);
    }
    bugs->count = open;
}

void bug_list_free(bug_list *bugs)
{
    array_each (bug, bugs)
        bug_free(bug);
    array_free(bugs);
}
