/* unit.h: cmocka, with the headers that must come before it. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* cmocka 2 deprecates assert_in_range() for names that cmocka 1 lacks. */
#define CMOCKA_DISABLE_DEPRECATION_WARNINGS
#include <cmocka.h>

/* Declares a test that needs no fixture. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* A string literal, which may hold NULs, as a struct bytes. */
#define TEXT(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})
