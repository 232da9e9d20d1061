#include "fuzz/crash/frame_report.h"

#include <inttypes.h>
#include <string.h>

#include "props/source.h"
#include "props/symbols.h"
#include "util/alloc.h"
#include "util/text.h"

#define REPORTED_FRAMES 48

json_t *report_printable(char *text)
{
    AUTO_FREE char *raw = text;
    AUTO_FREE char *clean = text_printable(raw);
    return json_string(clean);
}

json_t *report_hex(uint64_t number)
{
    return json_sprintf("0x%" PRIx64, number);
}

/* The address that `objdump -d` shows: the instruction's, or the one after the call. */
static uint64_t shown_address(const struct frame *frame)
{
    return frame->address + !frame->interrupted;
}

static json_t *outside_modules(const struct frame *frame)
{
    return json_pack("{soss}", "pc", report_hex(frame->pc), "name",
                     frame->in_allocator ? "the checking allocator" : "unknown code");
}

static json_t *entry_of(const struct frame *frame, const struct source_place *place)
{
    AUTO_FREE char *function = place->function ? symbols_demangle(place->function) : NULL;
    AUTO_FREE char *address =
        alloc_format("%s+0x%" PRIx64, frame->module->name, shown_address(frame));
    char *name =
        function ? alloc_format("%s (%s)", function, address) : alloc_format("%s", address);
    json_t *entry =
        json_pack("{sosososo}", "pc", report_hex(frame->pc), "name", report_printable(name),
                  "module", report_printable(alloc_format("%s", frame->module->path)), "offset",
                  report_hex(shown_address(frame)));
    if (function)
        json_object_set_new(entry, "function", report_printable(alloc_format("%s", function)));
    char *source = source_place_text(place);
    if (source)
        json_object_set_new(entry, "source", report_printable(source));
    if (place->inlined)
        json_object_set_new(entry, "inlined", json_true());
    return entry;
}

static bool is_from_system_header(const struct source_place *place)
{
    return place->inlined && place->file &&
           (strstr(place->file, "/usr/include/") || strstr(place->file, "/../include/") ||
            strstr(place->file, "/usr/lib/") || strstr(place->file, "/rustc/"));
}

static struct source_place own_place(const struct module *module, uint64_t address)
{
    source_place_list places = {0};
    source_frames(module, address, &places);
    const struct source_place *place = places.items;
    while (is_from_system_header(place))
        place++;
    struct source_place found = *place;
    array_free(&places);
    return found;
}

json_t *frame_report(const struct frame *frame)
{
    if (!frame->module)
        return outside_modules(frame);
    struct source_place place = own_place(frame->module, frame->address);
    return entry_of(frame, &place);
}

json_t *frame_report_stack(const frame_list *frames)
{
    json_t *entries = json_array();
    for (size_t i = 0; i < MIN(frames->count, REPORTED_FRAMES); i++) {
        const struct frame *frame = &frames->items[i];
        source_place_list places = {0};
        if (frame->module)
            source_frames(frame->module, frame->address, &places);
        else
            json_array_append_new(entries, outside_modules(frame));
        array_each (place, &places)
            json_array_append_new(entries, entry_of(frame, place));
        array_free(&places);
    }
    return entries;
}

static bool is_same_text(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

/* The place of `address` in `function`, which may be inlined there; no file if it lies outside. */
static struct source_place place_in(const struct module *module, uint64_t address,
                                    const char *function)
{
    struct source_place found = {0};
    source_place_list places = {0};
    source_frames(module, address, &places);
    array_each (place, &places)
        if (is_same_text(place->function, function))
            found = *place;
    array_free(&places);
    return found;
}

/* The lines of the head's function that the loop goes through. */
static json_t *loop_lines(const struct crash *crash)
{
    const struct module *module = crash->place.module;
    struct source_place head = own_place(module, crash->place.address);
    int first = head.line, last = head.line;
    array_each (address, &crash->loop) {
        struct source_place place = place_in(module, *address, head.function);
        if (is_same_text(place.file, head.file) && place.line) {
            first = MIN(first, place.line);
            last = MAX(last, place.line);
        }
    }
    return head.file ? json_pack("[ii]", first, last) : NULL;
}

json_t *frame_report_loop(const struct crash *crash)
{
    if (!crash->loop.count)
        return NULL;
    return json_pack("{sososo*}", "first", report_hex(crash->loop.items[0]), "last",
                     report_hex(crash->loop.items[crash->loop.count - 1]), "lines",
                     loop_lines(crash));
}
