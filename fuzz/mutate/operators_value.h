/* operators_value.h: changes to bits, bytes and binary integers. They keep the size. */
#pragma once
#include "fuzz/mutate/editor.h"

mutation_operator mutate_flip_bit, mutate_flip_bits, mutate_invert, mutate_random_byte,
    mutate_step_byte, mutate_add_8, mutate_add_16, mutate_add_wide, mutate_boundary_8,
    mutate_boundary_16, mutate_boundary_wide, mutate_length_field;

/* A value at or next to one where integer code tends to go wrong, for that many bytes. */
uint64_t boundary_value(struct editor *editor, size_t width);
