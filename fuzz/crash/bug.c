#include "fuzz/crash/bug.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>

#include "fuzz/crash/crash_report.h"
#include "fuzz/crash/crash_text.h"
#include "fuzz/store/stored_chance.h"
#include "util/alloc.h"
#include "util/file.h"

char *bug_directory(const char *instance_directory, uint64_t signature)
{
    return alloc_format("%s/bugs/%016" PRIx64, instance_directory, signature);
}

static json_t *load_report(const char *directory)
{
    AUTO_FREE char *path = alloc_format("%s/report.json", directory);
    return json_load_file(path, 0, NULL);
}

static void free_texts(struct bug *bug)
{
    free(bug->kind);
    free(bug->place);
    free(bug->command);
    free(bug->text);
}

static void take_texts(struct bug *bug, const json_t *report)
{
    free_texts(bug);
    bug->kind = alloc_format("%s", crash_report_string(report, "kind"));
    bug->place = alloc_format("%s", crash_report_string(report, "place"));
    bug->command = alloc_format("%s", crash_report_string(report, "command"));
    bug->text = crash_text(report);
    bug->chance = stored_chance_parse(crash_report_string(report, "chance"));
    bug->check_heap = json_is_true(json_object_get(report, "heap_check"));
}

static bool is_same_bug(const struct bug *a, const struct bug *b)
{
    return a->signature == b->signature ||
           (a->current_signature && a->current_signature == b->current_signature);
}

static void add_bug(bug_list *bugs, const char *directory)
{
    json_auto_t *report = load_report(directory);
    const char *id;
    json_int_t crashes, found;
    int minimized;
    if (!report || json_unpack(report, "{sssIsIsb}", "id", &id, "crashes", &crashes, "found",
                               &found, "minimized", &minimized))
        return;
    struct bug bug = {.signature = strtoull(id, NULL, 16),
                      .current_signature =
                          strtoull(crash_report_string(report, "signature"), NULL, 16),
                      .crashes = (uint64_t)crashes,
                      .found = found,
                      .fixed = json_integer_value(json_object_get(report, "fixed")),
                      .minimized = minimized};
    array_each (known, bugs)
        if (is_same_bug(known, &bug)) {
            known->crashes += bug.crashes;
            known->found = MIN(known->found, bug.found);
            return;
        }
    bug.directory = alloc_format("%s", directory);
    take_texts(&bug, report);
    array_push(bugs, bug);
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
    DIR *entries = opendir(path);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        AUTO_FREE char *directory = alloc_format("%s/%s", path, entry->d_name);
        if (entry->d_name[0] != '.')
            add_bug(bugs, directory);
    }
    closedir(entries);
    if (bugs->count)
        qsort(bugs->items, bugs->count, sizeof *bugs->items, compare_bugs);
}

void bug_list_take_fixed(bug_list *bugs, bug_list *fixed)
{
    size_t open = 0;
    array_each (bug, bugs) {
        if (bug->fixed)
            array_push(fixed, *bug);
        else
            bugs->items[open++] = *bug;
    }
    bugs->count = open;
}

void bug_list_free(bug_list *bugs)
{
    array_each (bug, bugs) {
        free(bug->directory);
        free_texts(bug);
    }
    array_free(bugs);
}

static int write_file(const struct bug *bug, const char *name, struct bytes content,
                      struct error *error)
{
    AUTO_FREE char *path = alloc_format("%s/%s", bug->directory, name);
    return file_write_durably(path, content, error);
}

static struct bytes text_bytes(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

static json_t *signature_json(uint64_t signature)
{
    return json_sprintf("%016" PRIx64, signature);
}

static int write_json(const struct bug *bug, json_t *report, struct error *error)
{
    json_object_update_new(report,
                           json_pack("{sIsIsb}", "crashes", (json_int_t)bug->crashes, "found",
                                     (json_int_t)bug->found, "minimized", bug->minimized));
    if (bug->current_signature)
        json_object_set_new(report, "signature", signature_json(bug->current_signature));
    AUTO_FREE char *json = json_dumps(report, JSON_INDENT(2));
    AUTO_FREE char *text = alloc_format("%s\n", json);
    return write_file(bug, "report.json", text_bytes(text), error);
}

int bug_save(struct bug *bug, json_t *report, struct bytes input, struct error *error)
{
    json_object_set_new(report, "id", signature_json(bug->signature));
    take_texts(bug, report);
    int code = file_make_directories(bug->directory, error);
    if (!code)
        code = write_file(bug, "input", input, error);
    if (!code)
        code = write_file(bug, "report.txt", text_bytes(bug->text), error);
    return code ? code : write_json(bug, report, error);
}

int bug_update(const struct bug *bug, struct error *error)
{
    json_auto_t *report = load_report(bug->directory);
    return json_is_object(report) ? write_json(bug, report, error) : 0;
}
