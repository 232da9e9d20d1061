/* unit.h: cmocka, with the headers that must come before it. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Declares a test that needs no fixture. */
#define TEST(name) static void name(void **state __attribute__((unused)))
