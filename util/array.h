/* array.h: growable arrays of any type. A zeroed array is empty. Growing moves the items. */
#pragma once
#include <stdlib.h>

#include "util/base.h"

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/* Make room for `total` items. */
#define array_reserve(array, total)                                                                \
    ((array)->items =                                                                              \
         array_grow((array)->items, &(array)->capacity, (total), sizeof *(array)->items))

/* Append one item; a compound literal works as the argument. */
#define array_push(array, ...)                                                                     \
    (array_reserve(array, (array)->count + 1), (array)->items[(array)->count] = (__VA_ARGS__),     \
     (void)(array)->count++)

#define array_free(array)                                                                          \
    (free((array)->items), (array)->items = NULL, (void)((array)->count = (array)->capacity = 0))

/* Loop with `item` pointing to each item in turn. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is declared here */
#define array_each(item, array)                                                                    \
    for (__typeof__(*(array)->items) *item = (array)->items;                                       \
         item && item < (array)->items + (array)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The macros' helper. */
void *array_grow(void *items, size_t *capacity, size_t total, size_t item_size)
    __attribute__((returns_nonnull));

/* In `count` items that start with an ascending uint64_t, the number whose key is <= `key`. */
size_t array_rank(const void *items, size_t count, size_t item_size, uint64_t key);
/* Put `count` items that start with a uint64_t into ascending order of it. */
void array_sort(void *items, size_t count, size_t item_size);
