/* dialogue.h: a plain run's conversation with a server, as a report holds and shows it. */
#pragma once
#include <jansson.h>
#include <stdio.h>

#include "forkserver/plain.h"

/* NULL unless the target is a server that has started. */
json_t *dialogue_record(const struct plain *plain);

/* Prints nothing for NULL. */
void dialogue_print(FILE *out, const json_t *dialogue);

/* Commands of the shell that start `server`, play the client's part from the file `input`, and end
 * with the server's status. Both are already quoted. The caller frees the text. */
char *dialogue_replay(const json_t *dialogue, const char *server, const char *input);
