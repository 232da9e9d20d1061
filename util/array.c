#include "util/array.h"

#include <string.h>

#include "util/alloc.h"

void *array_grow(void *items, size_t *capacity, size_t total, size_t item_size)
{
    if (items && total <= *capacity)
        return items;
    *capacity = MAX(total, *capacity * 2);
    return alloc_resize(items, *capacity, item_size);
}

size_t array_rank(const void *items, size_t count, size_t item_size, uint64_t key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        uint64_t found;
        memcpy(&found, (const char *)items + middle * item_size, sizeof found);
        if (found <= key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void array_sort(void *items, size_t count, size_t item_size)
{
    if (count > 1)
        qsort(items, count, item_size, compare_keys);
}
