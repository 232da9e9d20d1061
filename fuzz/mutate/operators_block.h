/* operators_block.h: changes that move, add and remove runs of bytes. */
#pragma once
#include "fuzz/mutate/editor.h"

mutation_operator mutate_delete, mutate_delete_byte, mutate_insert_byte, mutate_insert_copy,
    mutate_insert_fill, mutate_overwrite_copy, mutate_overwrite_fill, mutate_swap, mutate_repeat,
    mutate_insert_token, mutate_overwrite_token, mutate_splice_insert, mutate_splice_overwrite,
    mutate_splice_tail;
