/* stop.h: turns SIGINT, SIGTERM, SIGHUP and SIGPIPE into a flag, so that a command ends cleanly. */
#pragma once
#include <signal.h>

/* Install the handlers and return the flag, which becomes the signal's number. Blocking calls then
 * fail with EINTR. A signal that was ignored when we started, as under nohup, stays ignored unless
 * it is SIGINT, which shells ignore for every background job. */
volatile sig_atomic_t *stop_on_signals(void);

/* Let those signals end the process again, and one that has been caught do so now. */
void stop_catching_signals(void);
