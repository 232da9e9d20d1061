/* shell_words.h: lists of words, and the commands that text_shell_command() makes of them. */
#pragma once
#include "forkserver/command.h"

/* Add a copy of `word`. */
void shell_words_add(string_list *words, const char *word);
/* The same for each of a NULL-terminated list, which may be NULL. */
void shell_words_add_all(string_list *words, const char *const *more);
/* The words with a NULL after them, valid until the list changes. */
const char *const *shell_words_terminated(string_list *words);

/* Free the words, and return their command, which the caller frees. */
char *shell_words_join(string_list *words);
/* The reverse. Returns false if a quote is left open. */
bool shell_words_split(string_list *words, const char *command);
