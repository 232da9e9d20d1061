#include "tools/coverage/as_json.h"

#include "tools/text/place.h"
#include "util/alloc.h"

static json_t *count_json(struct coverage_count count, bool compared)
{
    return json_pack("{sIsIso*}", "covered", (json_int_t)count.covered, "total",
                     (json_int_t)count.total, "only",
                     compared ? json_integer((json_int_t)count.only) : NULL);
}

static json_t *name_json(const char *symbol)
{
    AUTO_FREE char *name = symbol ? symbols_demangle(symbol) : NULL;
    return place_text_json(name);
}

static json_t *function_json(const struct module *module, const struct function_coverage *function,
                             bool compared)
{
    struct extent extent = function->extent;
    struct source_place place = source_function(module, extent.start);
    json_t *object =
        json_pack("{sIsIso?so*sb}", "address", (json_int_t)extent.start, "bytes",
                  (json_int_t)(extent.end - extent.start), "name", name_json(place.function),
                  "source", place_line_json(&place), "reached", function->reached);
    if (compared)
        json_object_set_new(object, "only", json_boolean(function->only));
    if (function->reached) {
        json_object_set_new(object, "blocks", count_json(function->blocks, compared));
        json_object_set_new(object, "branches", count_json(function->branches, compared));
    }
    return object;
}

static json_t *module_json(const struct module_coverage *module, bool compared)
{
    json_t *functions = json_array();
    array_each (function, &module->list)
        if (!compared || function->blocks.only || function->branches.only)
            json_array_append_new(functions, function_json(module->module, function, compared));
    return json_pack("{sososbsososososo}", "name", place_text_json(module->module->name), "path",
                     place_text_json(module->module->path), "idle", module->idle, "bytes",
                     count_json(module->bytes, compared), "function_count",
                     count_json(module->functions, compared), "blocks",
                     count_json(module->blocks, compared), "branches",
                     count_json(module->branches, compared), "functions", functions);
}

static json_t *stuck_json(const struct program *program, const struct stuck_branch *stuck)
{
    const struct module *module = program_module(program, location_module(stuck->branch));
    uint64_t address = location_address(stuck->branch);
    source_place_list frames = {0};
    source_frames(module, address, &frames);
    json_t *object =
        json_pack("{sosIso?so*sIsIsI}", "module", place_text_json(module->name), "address",
                  (json_int_t)address, "function", name_json(frames.items->function), "source",
                  place_line_json(frames.items), "missed", (json_int_t)stuck->missed, "inputs",
                  (json_int_t)stuck->inputs, "blocks_behind", (json_int_t)stuck->blocks_behind);
    array_free(&frames);
    return object;
}

void as_json_add(json_t *object, const struct coverage *coverage, bool compared)
{
    json_t *modules = json_array();
    array_each (module, &coverage->modules)
        json_array_append_new(modules, module_json(module, compared));
    json_object_set_new(object, "modules", modules);
    if (compared)
        return;
    json_t *list = json_array();
    array_each (stuck, &coverage->stuck)
        json_array_append_new(list, stuck_json(coverage->covered->reach->program, stuck));
    json_object_set_new(object, "stuck", list);
}
