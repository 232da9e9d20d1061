#include "forkserver/routes.h"

#include "forkserver/file_route.h"
#include "forkserver/function_route.h"

const struct route *route_of(const struct target *target)
{
    if (target->route)
        return target->route;
    return function_route_takes(target) ? &function_route : &file_route;
}

void route_spare_wrappers(const struct snapshot_point *point, const struct target *target,
                          struct program *program)
{
    struct wrapper_set parsers = point->parsers;
    wrapper_set_join(&parsers, &target->parsers);
    if (!point->spares_image)
        wrapper_set_add(&parsers, point->image);
    program_spare_wrappers(program, &parsers, &point->couriers);
}
