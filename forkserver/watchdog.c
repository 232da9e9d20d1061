#include "forkserver/watchdog.h"

#include <errno.h>
#include <string.h>
#include <x86intrin.h>

#include "util/alloc.h"
#include "util/clock.h"

#define TICK           (10 * NS_PER_MS)
#define LEAST_PAUSE    250000
#define LIMIT_INTERVAL (50 * NS_PER_MS)
#define STUCK_AFTER    (5 * NS_PER_SECOND) /* with no run going on, or after a kill */
/* A request costs the worker two switches, slow ones on a busy CPU. That is not held against it. */
#define REQUEST_ALLOWANCE 200000
#define ALLOWANCE_LIMIT   (5 * NS_PER_SECOND)
#define PENDING           (TICKET_BROKEN + 1)

struct ticket {
    struct original *original;
    const struct executor_options *options;
    struct ticks *ticks;
    uint64_t began, limits_checked;
    uint32_t repeated; /* one more than the job that is to be repeated, or 0 */

    /* The run that we last saw. */
    uint32_t serial, running;
    uint64_t seen_at; /* or when it was told to stop */
    uint64_t served, allowance;
    uint64_t waited; /* for a CPU */
    bool stopped;
};

struct ticks ticks_begin(void)
{
    return (struct ticks){clock_ns(), __rdtsc()};
}

static void follow_run(struct ticket *ticket, uint64_t now)
{
    const struct reports *reports = &ticket->original->channel->reports;
    uint32_t running = LOAD(reports->running);
    uint32_t serial = reports->serial;
    if (serial == ticket->serial && (ticket->stopped || running == ticket->running))
        return;
    ticket->serial = serial;
    ticket->running = running;
    ticket->seen_at = now;
    ticket->served = ticket->allowance = ticket->waited = 0;
    ticket->stopped = false;
}

static void stop_run(struct ticket *ticket, enum outcome outcome, int status)
{
    original_stop_run(ticket->original, ticket->running, outcome, status);
    ticket->stopped = true;
    ticket->seen_at = clock_ns();
}

static int report_mappings(const struct ticket *ticket, struct error *error)
{
    const struct reports *reports = &ticket->original->channel->reports;
    struct tracer *tracer = ticket->options->tracer;
    AUTO_FREE char *text = alloc_copy(reports->maps, strnlen(reports->maps, sizeof reports->maps));
    struct layout layout = {0};
    layout_parse(&layout, ticket->options->program, text);
    int code = tracer->mapped(tracer, &layout, error);
    layout_free(&layout);
    return code;
}

static int serve(struct ticket *ticket, uint32_t request, struct error *error)
{
    struct channel *channel = ticket->original->channel;
    struct tracer *tracer = ticket->options->tracer;
    uint64_t before = __rdtsc();
    int code = 0;
    if (request == REQUEST_MAPPED && tracer && tracer->mapped)
        code = report_mappings(ticket, error);
    else if (request == REQUEST_TRACER && tracer && tracer->serve)
        code = tracer->serve(tracer, error);
    if (code < 0)
        return code;
    channel->orders.edge_limit = program_edge_count(ticket->options->program);
    uint64_t spent = __rdtsc() - before;
    if (ticket->served + ticket->allowance < ALLOWANCE_LIMIT + 4 * ticket->options->timeout_ns) {
        channel->reports.started += spent;
        ticket->served += (uint64_t)((double)spent * ticket->ticks->ns_per_tick);
        ticket->allowance += REQUEST_ALLOWANCE;
    }
    if (code == TRACER_REPEAT) {
        ticket->repeated = channel->reports.next + 1;
        STORE(channel->orders.hurry, true);
        stop_run(ticket, OUTCOME_TIMEOUT, 0);
    }
    original_answer(ticket->original, code == TRACER_REPEAT ? REQUEST_DROPPED : REQUEST_NONE);
    return PENDING;
}

/* For how long the present run has gone on, by the agent's word if that can be true. */
static uint64_t run_time(const struct ticket *ticket, uint64_t now)
{
    uint64_t ticks = __rdtsc() - ticket->original->channel->reports.started;
    double told = (double)ticks * ticket->ticks->ns_per_tick;
    uint64_t least = now - ticket->seen_at - MIN(now - ticket->seen_at, ticket->served);
    return told > (double)(now - ticket->began) ? least : MAX((uint64_t)told, least);
}

/* The same, less any time for which other processes kept the CPU from a run that seems overdue. */
static uint64_t time_taken(struct ticket *ticket, uint64_t now, uint64_t allowed)
{
    uint64_t taken = run_time(ticket, now);
    uint64_t cpu_ns;
    if (taken >= allowed + ticket->waited && ticket->waited < ALLOWANCE_LIMIT &&
        original_worker_is_busy(ticket->original, &cpu_ns))
        ticket->waited = taken - MIN(taken, cpu_ns);
    return taken - MIN(taken, ticket->waited);
}

/* Stop the run if it is due. Returns how long to sleep before the next look. */
static uint64_t watch(struct ticket *ticket, uint64_t now)
{
    if (now - ticket->began > BATCH_PATIENCE)
        STORE(ticket->original->channel->orders.hurry, true);
    uint64_t allowed = ticket->options->timeout_ns + ticket->allowance;
    if (!ticket->running || ticket->stopped)
        return MIN(allowed, TICK);
    uint64_t taken = time_taken(ticket, now, allowed);
    enum limit limit;
    if (taken >= allowed || (taken > TICK && now - ticket->limits_checked > LIMIT_INTERVAL)) {
        ticket->limits_checked = now;
        if (launch_over_limit(&ticket->original->launch, &limit))
            stop_run(ticket, OUTCOME_LIMIT, (int)limit);
        else if (taken >= allowed)
            stop_run(ticket, OUTCOME_TIMEOUT, 0);
    }
    return taken < allowed ? MIN(MAX(allowed - taken, LEAST_PAUSE), TICK) : TICK;
}

/* Do what is due and sleep until more may be. Returns PENDING until the ticket has ended. */
static int attend(struct ticket *ticket, struct error *error)
{
    struct original *original = ticket->original;
    const struct reports *reports = &original->channel->reports;
    uint32_t event = LOAD(reports->event);
    if (reports->guard != CHANNEL_GUARD)
        return TICKET_BROKEN;
    if (LOAD(reports->done) == original->channel->orders.ticket)
        return ticket->repeated ? TICKET_REPEAT : TICKET_DONE;
    if (ticket->options->stop && *ticket->options->stop)
        return error_set(error, -EINTR, "interrupted");
    uint64_t now = clock_ns();
    follow_run(ticket, now);
    if ((!ticket->running || ticket->stopped) && now - ticket->seen_at > STUCK_AFTER)
        return ticket->stopped ? TICKET_STUCK : TICKET_BROKEN;
    uint64_t pause = watch(ticket, now);
    uint32_t request = LOAD(reports->request);
    if (request && request != REQUEST_DROPPED)
        return serve(ticket, request, error);
    original_await_event(original, event, pause);
    return LOAD(reports->event) == event && original_has_died(original) ? TICKET_BROKEN : PENDING;
}

int watchdog_run(struct original *original, const struct executor_options *options,
                 struct ticks *ticks, uint32_t *next, uint32_t end, struct error *error)
{
    struct channel *channel = original->channel;
    struct ticks now = ticks_begin();
    ticks->ns_per_tick =
        (double)(now.first_ns - ticks->first_ns) / (double)(now.first_tick - ticks->first_tick);
    struct ticket ticket = {original,
                            options,
                            ticks,
                            .began = now.first_ns,
                            .serial = channel->reports.serial,
                            .seen_at = now.first_ns};
    channel->orders.end = end;
    channel->orders.hurry = false;
    channel->orders.edge_limit = program_edge_count(options->program);
    channel->reports.next = *next;
    original_give_ticket(original);

    int state;
    while ((state = attend(&ticket, error)) == PENDING)
        continue;
    if (state != TICKET_DONE && state != TICKET_REPEAT)
        return state;
    uint32_t reached = ticket.repeated ? ticket.repeated : channel->reports.next;
    if (reached <= *next || reached > end)
        return TICKET_BROKEN;
    *next = reached - (state == TICKET_REPEAT);
    return state;
}
