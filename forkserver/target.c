#include "forkserver/target.h"

#include <string.h>

#include "props/module.h"
#include "props/wrappers.h"

struct pins *target_pins(const struct target *target)
{
    return target->build ? &target->build->pins : NULL;
}

unsigned target_changes(const struct target *target)
{
    return target->build ? pins_check(&target->build->pins) : 0;
}

bool target_exit_is_crash(const struct target *target, int code)
{
    return (target->has_crash_exit_code && code == target->crash_exit_code) ||
           (target->error_exit && code == target->error_exit);
}

bool target_heeds_exit_of(const char *program)
{
    return !wrapper_is_spared(program);
}

static bool holds(struct bytes bytes, const char *text)
{
    return bytes.size && memmem(bytes.data, bytes.size, text, strlen(text));
}

bool target_is_rust(const char *image)
{
    struct module *module;
    if (module_open(&module, image, &(struct error){0}))
        return false;
    bool is_rust = false;
    array_each (segment, &module->segments)
        is_rust |= holds(segment->bytes, RUST_MARK) || holds(segment->bytes, "libstd-");
    module_close(module);
    return is_rust;
}

void target_crash_exits(const struct target *target, const char *image, bool crashes[256])
{
    for (int code = 0; code < 256; code++)
        crashes[code] = target_exit_is_crash(target, code);
    const struct pin *pin = target->build ? pins_find(&target->build->pins, image) : NULL;
    crashes[RUST_PANIC_EXIT] |= target_is_rust(pin ? pin->content : image);
}
