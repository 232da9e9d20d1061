/* alloc.h: heap memory. Running out of it aborts, so no caller checks for NULL. */
#pragma once
#include "util/base.h"

void *alloc_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
/* The same for a table that is read at random: it asks for huge pages, if it fills any. */
void *alloc_table(size_t count, size_t size) __attribute__((returns_nonnull));
void *alloc_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
/* A copy of `size` bytes with a NUL after them. */
void *alloc_copy(const void *data, size_t size) __attribute__((returns_nonnull));
char *alloc_format(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));

void alloc_cleanup(void *pointer_to_pointer);
/* Frees a local pointer when it goes out of scope. */
#define AUTO_FREE __attribute__((cleanup(alloc_cleanup)))
