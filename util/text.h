/* text.h: keeps text from users and targets as text. The caller frees each result. */
#pragma once
#include "util/base.h"

/* `text` as valid UTF-8 with no control characters: each offending byte becomes \xNN. */
char *text_printable(const char *text);

/* `word` as one printable word of a shell command, quoted only if it needs to be. */
char *text_shell_word(const char *word);

/* The NULL-terminated `words` as a command line that can be pasted. */
char *text_shell_command(const char *const *words);
