#include "forkserver/routes.h"

#include "forkserver/file_route.h"

const struct route *route_of(const struct target *target)
{
    return target->route ? target->route : &file_route;
}
