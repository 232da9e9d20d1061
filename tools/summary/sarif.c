#include "tools/summary/sarif.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "fuzz/crash/relocation.h"
#include "fuzz/crash/report_fields.h"
#include "util/alloc.h"

#define SCHEMA                                                                                     \
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
#define ROOT_ID "SRCROOT"

struct log {
    const char *root; /* the working directory */
    json_t *rules, *results;
};

static json_t *uri_of(const char *path)
{
    AUTO_FREE char *uri = alloc_zeroed(sizeof "file://" + strlen(path) * strlen("%NN"), 1);
    char *end = *path == '/' ? stpcpy(uri, "file://") : uri;
    for (const uint8_t *byte = (const uint8_t *)path; *byte; byte++) {
        bool is_plain = *byte < 0x80 && (isalnum(*byte) || strchr("/-._~", *byte));
        end += sprintf(end, is_plain ? "%c" : "%%%02X", *byte);
    }
    return json_string(uri);
}

static json_t *artifact_of(const struct log *log, const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    const char *shown = relocation_shorten(real ?: path, log->root);
    bool is_below_root = real && *shown != '/';
    return json_pack("{soss*}", "uri", uri_of(shown), "uriBaseId", is_below_root ? ROOT_ID : NULL);
}

/* In a message, braces are placeholders, and [text](target) is a link. */
static json_t *message_of(const char *text)
{
    AUTO_FREE char *escaped = alloc_zeroed(2 * strlen(text) + 1, 1);
    bool has_link = strstr(text, "](");
    for (char *end = escaped; *text; *end++ = *text++) {
        if (*text == '{' || *text == '}')
            *end++ = *text;
        else if (has_link && (*text == '[' || *text == ']'))
            *end++ = '\\';
    }
    return json_pack("{ss}", "text", escaped);
}

/* `source` is FILE:LINE, with a column after that if it is a panic's. NULL if it is neither. */
static json_t *source_location(const struct log *log, const char *source)
{
    AUTO_FREE char *file = alloc_format("%s", source);
    long line = 0;
    for (int i = 0; i < 2; i++) {
        char *colon = strrchr(file, ':');
        if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
            break;
        line = strtol(colon + 1, NULL, 10);
        *colon = '\0';
    }
    if (line < 1 || !*file)
        return NULL;
    return json_pack("{sos{sI}}", "artifactLocation", artifact_of(log, file), "region", "startLine",
                     (json_int_t)line);
}

static json_t *physical_location(const struct log *log, const json_t *frame)
{
    json_t *source = source_location(log, crash_report_string(frame, "source"));
    const char *module = crash_report_string(frame, "module");
    if (source || !*module)
        return source;
    json_int_t offset = strtoll(crash_report_string(frame, "offset"), NULL, 16);
    return json_pack("{sos{sI}}", "artifactLocation", artifact_of(log, module), "address",
                     "absoluteAddress", MAX(offset, 0));
}

static json_t *frame_location(const struct log *log, const json_t *frame)
{
    json_t *location =
        json_pack("{soso*}", "message", message_of(crash_report_string(frame, "name")),
                  "physicalLocation", physical_location(log, frame));
    const char *function = crash_report_string(frame, "function");
    if (*function)
        json_object_set_new(location, "logicalLocations",
                            json_pack("[{ssss}]", "name", function, "kind", "function"));
    return location;
}

static json_t *stack_of(const struct log *log, const json_t *report)
{
    json_t *frames = json_array();
    const json_t *stack = json_object_get(report, "stack");
    for (size_t i = 0; i < json_array_size(stack); i++)
        json_array_append_new(
            frames, json_pack("{so}", "location", frame_location(log, json_array_get(stack, i))));
    return json_pack("[{so}]", "frames", frames);
}

/* Services drop a result that has no file, so the input stands in if nothing else is known. */
static json_t *place_of(const struct log *log, const struct bug *bug, const char *input)
{
    const json_t *frame = report_place_frame(bug->report);
    json_t *location = frame ? frame_location(log, frame) : json_object();
    if (!json_object_get(location, "physicalLocation"))
        json_object_set_new(location, "physicalLocation",
                            source_location(log, bug->place)
                                ?: json_pack("{so}", "artifactLocation", artifact_of(log, input)));
    return location;
}

static const char *level_of(const struct bug *bug)
{
    return bug->outcome == OUTCOME_CRASH ? "error" : "warning";
}

static size_t rule_for(const struct log *log, const struct bug *bug)
{
    size_t count = json_array_size(log->rules);
    for (size_t i = 0; i < count; i++)
        if (strcmp(crash_report_string(json_array_get(log->rules, i), "id"), bug->kind) == 0)
            return i;
    AUTO_FREE char *about = alloc_format("An input leads to %s.", bug->kind);
    json_array_append_new(
        log->rules,
        json_pack("{sssososos{ss}}", "id", bug->kind, "shortDescription", message_of(bug->kind),
                  "fullDescription", message_of(about), "help",
                  message_of("The result's command runs the input again. Once it ends normally, "
                             "resuming the campaign marks the bug as fixed."),
                  "defaultConfiguration", "level", level_of(bug)));
    return count;
}

static void add_result(const struct log *log, const struct bug *bug)
{
    const char *id = crash_report_string(bug->report, "id");
    const char *standalone = crash_report_string(bug->report, "standalone");
    AUTO_FREE char *input = bug_input_path(bug, NULL);
    AUTO_FREE char *text =
        alloc_format("%s in %s. To reproduce it: %s", bug->kind, bug->place, bug->command);
    json_array_append_new(log->results,
                          json_pack("{sssIsssos[o]sos{ss}s[{so}]s{ssssss}}", "ruleId", bug->kind,
                                    "ruleIndex", (json_int_t)rule_for(log, bug), "level",
                                    level_of(bug), "message", message_of(text), "locations",
                                    place_of(log, bug, input), "stacks", stack_of(log, bug->report),
                                    "partialFingerprints", "slimePtId/v1", id, "attachments",
                                    "artifactLocation", artifact_of(log, input), "properties", "id",
                                    id, "command", bug->command, "standalone", standalone));
}

json_t *sarif_log(const struct overview *overview)
{
    AUTO_FREE char *root = getcwd(NULL, 0) ?: alloc_format("/");
    struct log log = {root, json_array(), json_array()};
    array_each (bug, &overview->bugs)
        add_result(&log, bug);
    array_each (cause, &overview->runaways)
        if (!cause->fixed)
            add_result(&log, cause);
    AUTO_FREE char *base = alloc_format("%s%s", root, root[1] ? "/" : "");
    json_t *run = json_pack("{s{s{ssssso}}s{s{so}}so}", "tool", "driver", "name", "slime-pt",
                            "version", SLIME_VERSION, "rules", log.rules, "originalUriBaseIds",
                            ROOT_ID, "uri", uri_of(base), "results", log.results);
    return json_pack("{sssss[o]}", "$schema", SCHEMA, "version", "2.1.0", "runs", run);
}
