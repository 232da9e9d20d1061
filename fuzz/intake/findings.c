#include "fuzz/intake/findings.h"

#include <inttypes.h>

#include "util/alloc.h"
#include "util/file.h"

#define CRASH_FILE_LIMIT     10000 /* a new bug is saved even then */
#define RUNAWAY_FILE_LIMIT   500
#define DIFFERING_FILE_LIMIT 100

static uint64_t count_on(const struct findings *findings, enum shelf shelf)
{
    return findings->output->shelves[shelf].count;
}

static int save(const struct findings *findings, enum shelf shelf, const char *prefix,
                struct bytes input, const struct origin *origin, struct error *error)
{
    AUTO_FREE char *source = origin_format(origin);
    AUTO_FREE char *description = alloc_format("%s%s", prefix, source);
    return output_save(findings->output, shelf, description, input, NULL, error);
}

int findings_add_runaway(const struct findings *findings, struct bytes input,
                         const struct run_result *result, bool is_news, const struct origin *origin,
                         struct error *error)
{
    static const char *const limits[] = {
        [LIMIT_MEMORY] = "memory,", [LIMIT_DISK] = "disk,", [LIMIT_PROCESSES] = "processes,"};
    bool hang = result->outcome == OUTCOME_TIMEOUT;
    enum shelf shelf = hang ? SHELF_HANGS : SHELF_LIMITS;
    if (count_on(findings, shelf) >= (is_news ? RUNAWAY_FILE_LIMIT : 1))
        return 0;
    if (hang)
        findings->stats->last_hang = (uint64_t)time(NULL);
    return save(findings, shelf, hang ? "" : limits[result->status], input, origin, error);
}

int findings_add_differing(const struct findings *findings, struct bytes input,
                           const struct origin *origin, struct error *error)
{
    findings->stats->differing_inputs++;
    if (count_on(findings, SHELF_DIFFERING) >= DIFFERING_FILE_LIMIT)
        return 0;
    return save(findings, SHELF_DIFFERING, "", input, origin, error);
}

int findings_add_sequence(const struct findings *findings, const struct bytes *inputs, size_t count,
                          const struct origin *origin, const struct notes *notes,
                          struct error *error)
{
    const struct output *output = findings->output;
    AUTO_FREE char *folder = alloc_format("%s/sequences/%06" PRIu64, output->directory,
                                          output->shelves[SHELF_UNCONFIRMED].next_id);
    int code = file_make_directories(folder, error);
    for (size_t i = 0; !code && i < count; i++) {
        AUTO_FREE char *path = alloc_format("%s/%04zu", folder, i);
        code = file_write(path, inputs[i], error);
    }
    if (code ||
        (code = save(findings, SHELF_UNCONFIRMED, "sequence,", inputs[count - 1], origin, error)))
        return code;
    notes_say(notes,
              "the harness crashed after %zu calls in one process, but does not on the last input "
              "alone. Their inputs are in %s, in order",
              count, folder);
    return 0;
}

static int add_crash(const struct findings *findings, struct bytes input,
                     const struct verdict *verdict, bool is_news, const struct origin *origin,
                     struct error *error)
{
    if (verdict->located)
        measure_mark_crash(findings->measure, verdict->location);
    /* The first is saved in any case: an earlier crash on its path may have gone unconfirmed. */
    if (!verdict->new_bug && count_on(findings, SHELF_CRASHES) >= (is_news ? CRASH_FILE_LIMIT : 1))
        return 0;
    AUTO_FREE char *prefix = alloc_format("sig:%02d,", verdict->status);
    int code = save(findings, SHELF_CRASHES, prefix, input, origin, error);
    if (code)
        return code;
    findings->stats->last_crash = (uint64_t)time(NULL);
    return verdict->new_bug;
}

int findings_add_verdict(const struct findings *findings, struct bytes input,
                         const struct verdict *verdict, bool is_news, const struct origin *origin,
                         struct error *error)
{
    if (verdict->ignored)
        return 0;
    if (verdict->outcome == OUTCOME_CRASH)
        return add_crash(findings, input, verdict, is_news, origin, error);
    if (!is_news)
        return 0;
    if (verdict->outcome == OUTCOME_LIMIT) {
        struct run_result result = {OUTCOME_LIMIT, verdict->status};
        return findings_add_runaway(findings, input, &result, true, origin, error);
    }
    if (count_on(findings, SHELF_UNCONFIRMED) >= CRASH_FILE_LIMIT)
        return 0;
    return save(findings, SHELF_UNCONFIRMED, "", input, origin, error);
}
