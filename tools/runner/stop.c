#include "tools/runner/stop.h"

#include "util/clock.h"

static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};

/* A signal handler has no other place to write to. */
static volatile sig_atomic_t stop_signal;
static uint64_t deaf_until_ns;

/* One request often arrives twice: `timeout` signals the process and then its group. */
static void on_signal(int number)
{
    uint64_t now = clock_ns();
    if (now < deaf_until_ns)
        return;
    deaf_until_ns = now + NS_PER_SECOND;
    stop_signal = number;
}

/* Unlike SIG_IGN, this is not passed on to the target. */
static void carry_on(int number)
{
    (void)number;
}

volatile sig_atomic_t *stop_on_signals(void)
{
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction before;
        sigaction(signals[i], NULL, &before);
        if (before.sa_handler != SIG_IGN || signals[i] == SIGINT)
            sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
    signal(SIGXFSZ, carry_on); /* the write then fails, and its error is reported */
    return &stop_signal;
}

void stop_catching_signals(void)
{
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction present;
        sigaction(signals[i], NULL, &present);
        if (present.sa_handler == on_signal)
            signal(signals[i], SIG_DFL);
    }
    if (stop_signal)
        raise(stop_signal);
}
