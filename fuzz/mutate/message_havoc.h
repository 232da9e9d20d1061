/* message_havoc.h: havoc for a sequence of messages (forkserver/common/messages.h). A mutant has
 * changes inside single messages, and whole ones added, dropped, repeated, swapped or taken from
 * another seed. The functions are those of havoc.h. */
#pragma once
#include "fuzz/mutate/havoc.h"

struct message_havoc;

struct message_havoc *message_havoc_create(const struct havoc_options *options);
/* Does nothing to NULL. */
void message_havoc_destroy(struct message_havoc *havoc);

size_t message_havoc_begin(struct message_havoc *havoc, struct bytes seed, size_t focus,
                           const struct visit *visit);
size_t message_havoc_mutate(struct message_havoc *havoc, uint8_t *buffer,
                            struct mutation *mutation);
