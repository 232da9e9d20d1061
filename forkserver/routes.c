#include "forkserver/routes.h"

#include "forkserver/file_route.h"
#include "forkserver/function_route.h"

const struct route *route_of(const struct target *target)
{
    if (target->route)
        return target->route;
    return function_route_takes(target) ? &function_route : &file_route;
}
