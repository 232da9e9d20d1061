#include "tools/text/place.h"

#include <inttypes.h>

#include "props/symbols.h"
#include "util/alloc.h"
#include "util/text.h"

char *place_line(const struct source_place *place)
{
    AUTO_FREE char *line = source_place_text(place);
    return line ? text_printable(line) : NULL;
}

char *place_function(const struct module *module, uint64_t address)
{
    const char *symbol = source_function(module, address).function;
    AUTO_FREE char *name =
        symbol ? symbols_demangle(symbol) : alloc_format("%s+0x%" PRIx64, module->name, address);
    return text_printable(name);
}

char *place_describe(const struct module *module, uint64_t address)
{
    source_place_list frames = {0};
    source_frames(module, address, &frames);
    AUTO_FREE char *text = source_place_text(frames.items);
    for (size_t i = 0; text && i + 1 < frames.count; i++) {
        AUTO_FREE char *before = text;
        AUTO_FREE char *name = symbols_demangle(frames.items[i].function ?: "a function");
        AUTO_FREE char *call = source_place_text(&frames.items[i + 1]);
        text = alloc_format("%s in %s, inlined at %s", before, name, call ?: "an unknown line");
    }
    array_free(&frames);
    return text ? text_printable(text) : NULL;
}

json_t *place_line_json(const struct source_place *place)
{
    AUTO_FREE char *line = source_place_text(place);
    return place_text_json(line);
}

json_t *place_text_json(const char *text)
{
    AUTO_FREE char *printable = text ? text_printable(text) : NULL;
    return json_string(printable);
}
