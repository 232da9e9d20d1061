/* operators_text.h: changes that respect numbers, words and brackets. Binary formats hold text too,
 * so some apply to any mutant. */
#pragma once
#include "fuzz/mutate/editor.h"

mutation_operator mutate_number, mutate_character, mutate_replace_word, mutate_delete_phrase,
    mutate_insert_phrase, mutate_replace_phrase;
