/* encoder.h: turns branch records into the packets that a CPU would send for them. */
#pragma once
#include "props/branch.h"
#include "pt/packets.h"

struct encoder;

/* Borrows `noise`. The first packets are those of an event's first start. */
struct encoder *encoder_create(const struct noise *noise, const struct filter *filter,
                               packet_sink *sink, void *context);
void encoder_destroy(struct encoder *encoder);

void encoder_add(struct encoder *encoder, const struct branch *branches, size_t count);

/* Switch the program out, and hand all packets to the sink. More records may follow. */
void encoder_stop(struct encoder *encoder);
