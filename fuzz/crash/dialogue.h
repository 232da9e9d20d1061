/* dialogue.h: a plain run's conversation with a server, as a report holds and shows it. */
#pragma once
#include <jansson.h>
#include <stdio.h>

#include "forkserver/plain.h"

/* NULL unless the target is a server that has started. */
json_t *dialogue_record(const struct plain *plain);

/* Prints nothing for NULL. */
void dialogue_print(FILE *out, const json_t *dialogue);

/* A command of the shell that starts `server`, plays the client's part from the file `input`, and
 * stops the server. Its status is that of the first of the server's processes to crash, or else to
 * fail. Both are already quoted. The caller frees the text. */
char *dialogue_replay(const json_t *dialogue, const char *server, const char *input);
