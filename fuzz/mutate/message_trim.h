/* message_trim.h: trimming (trim.h) for a sequence of messages (forkserver/common/messages.h). */
#pragma once
#include "fuzz/mutate/trim.h"

/* As trim_input(). It drops whole messages first, and then shortens each of the rest. */
int message_trim(uint8_t *data, size_t *size, const struct trim_options *options,
                 struct error *error);
