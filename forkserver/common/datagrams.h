/* datagrams.h: the addresses that go with what an emulated socket (network.h) sends and receives.
 * Freestanding. */
#pragma once
#include "forkserver/common/sockets.h"

/* Whether the call sends or receives, and may come with an address. */
bool datagrams_may_concern(const struct call *call);

/* As network_begin() and network_finish(), for such a call in `step`. */
bool datagrams_begin(const struct guest *guest, const struct socket *socket,
                     struct guest_step *step);
long datagrams_finish(const struct guest *guest, const struct socket *socket,
                      const struct guest_step *step, long result);
