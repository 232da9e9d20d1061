/* link.h: the agent's side of the channel. */
#pragma once
#include "forkserver/agent/base/agent.h"

/* Map the channel, whose descriptor is `fd`. Returns 0 or -errno. */
long link_map(int fd, file_mapper *map_orders);

/* Wake the fuzzer. */
void link_notify(void);

/* Sleep until the fuzzer gives a ticket other than `ticket`. */
void link_await_ticket(uint32_t ticket);

/* One process at a time may fill in a request or write the journal. */
void link_lock(void);
void link_unlock(void);

/* With the lock: put this process's mappings in the reports. */
void link_describe_maps(void);
/* With the lock: wait for the fuzzer to answer. */
void link_request(enum request request);
/* After a worker's death: see its last request through, so that no other gets the answer. */
void link_settle(void);

/* Take the right to write the result of run `serial`. Only one caller gets it. */
bool link_claim(uint32_t serial);
/* Write that result and move on to the next job. */
void link_finish(enum outcome outcome, int status);
