#include "fuzz/run/emulated.h"

#include "pt/emulator.h"
#include "pt/pt.h"
#include "soft/soft.h"
#include "util/alloc.h"

struct emulated {
    struct tracer tracer;
    struct tracer *soft, *pt;
    struct source *source; /* the PT tracer's */
};

static int attach(struct tracer *tracer, const struct snapshot *snapshot, struct error *error)
{
    struct emulated *emulated = (struct emulated *)tracer;
    int status = emulated->pt->attach(emulated->pt, snapshot, error);
    return status < 0 ? status : emulated->soft->attach(emulated->soft, snapshot, error);
}

static int mapped(struct tracer *tracer, const struct layout *layout, struct error *error)
{
    struct emulated *emulated = (struct emulated *)tracer;
    emulator_stop(emulated->source);
    return emulated->pt->mapped(emulated->pt, layout, error);
}

static int serve(struct tracer *tracer, struct error *error)
{
    struct emulated *emulated = (struct emulated *)tracer;
    return emulated->soft->serve(emulated->soft, error);
}

static int begin(struct tracer *tracer, bool batch, struct error *error)
{
    struct emulated *emulated = (struct emulated *)tracer;
    return emulated->pt->begin(emulated->pt, batch, error);
}

/* The translated run is so slow that a stop for each call would add far too much noise. */
static void drain(struct tracer *tracer)
{
    struct emulated *emulated = (struct emulated *)tracer;
    if (!emulator_is_past_watermark(emulated->source))
        return;
    emulator_stop(emulated->source);
    emulated->pt->drain(emulated->pt);
}

static void publish_all(struct emulated *emulated)
{
    emulated->soft->collect(emulated->soft, &(struct error){0}); /* which cannot fail */
    emulator_stop(emulated->source);
}

static int collect(struct tracer *tracer, struct error *error)
{
    struct emulated *emulated = (struct emulated *)tracer;
    publish_all(emulated);
    return emulated->pt->collect(emulated->pt, error);
}

static const bool *collect_batch(struct tracer *tracer)
{
    struct emulated *emulated = (struct emulated *)tracer;
    publish_all(emulated);
    return emulated->pt->collect_batch(emulated->pt);
}

static void destroy(struct tracer *tracer)
{
    struct emulated *emulated = (struct emulated *)tracer;
    emulated->soft->destroy(emulated->soft);
    emulated->pt->destroy(emulated->pt);
    free(emulated);
}

struct tracer *emulated_tracer(struct program *program, struct noise noise, struct tracer **pt)
{
    struct emulated *emulated = alloc_zeroed(1, sizeof *emulated);
    emulated->source = emulator_create(noise);
    emulated->soft = soft_branch_tracer(program, emulator_add, emulated->source);
    *pt = emulated->pt = pt_tracer(program, emulated->source);
    emulated->tracer = (struct tracer){.name = emulated->pt->name,
                                       .translates = true,
                                       .attach = attach,
                                       .mapped = mapped,
                                       .serve = serve,
                                       .begin = begin,
                                       .drain = drain,
                                       .collect = collect,
                                       .collect_batch = collect_batch,
                                       .destroy = destroy};
    return &emulated->tracer;
}

struct noise emulated_noise(void)
{
    const char *seed = getenv("SLIME_PT_NOISE");
    const char *overflow = getenv("SLIME_PT_OVERFLOW");
    struct noise noise = seed ? noise_seeded(strtoull(seed, NULL, 10)) : noise_typical();
    noise.overflow = overflow ? (unsigned)strtoul(overflow, NULL, 10) : 0;
    return noise;
}
