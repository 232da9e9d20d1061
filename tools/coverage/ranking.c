#include "tools/coverage/ranking.h"

static int heaviest_first(const void *first, const void *second)
{
    const struct ranked *a = first, *b = second;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    location left = location_make(a->module->index, a->function->extent.start);
    location right = location_make(b->module->index, b->function->extent.start);
    return (left > right) - (left < right);
}

static ranked_list sorted(ranked_list list)
{
    if (list.count)
        qsort(list.items, list.count, sizeof *list.items, heaviest_first);
    return list;
}

ranked_list ranking_unreached(const struct coverage *coverage)
{
    ranked_list list = {0};
    array_each (module, &coverage->modules)
        array_each (function, &module->list)
            if (!function->reached)
                array_push(&list, (struct ranked){module->module, function,
                                                  function->extent.end - function->extent.start});
    return sorted(list);
}

ranked_list ranking_reached(const struct module_coverage *module)
{
    ranked_list list = {0};
    array_each (function, &module->list)
        if (function->reached)
            array_push(&list, (struct ranked){module->module, function,
                                              function->blocks.total - function->blocks.covered});
    return sorted(list);
}

ranked_list ranking_only(const struct module_coverage *module)
{
    ranked_list list = {0};
    array_each (function, &module->list)
        if (function->blocks.only || function->branches.only)
            array_push(&list, (struct ranked){module->module, function,
                                              function->blocks.only + function->branches.only});
    return sorted(list);
}
