/* findings.h: puts crashes, hangs and limits on their shelves, as far as there is room. */
#pragma once
#include "fuzz/crash/triage.h"
#include "fuzz/store/origin.h"
#include "fuzz/store/output.h"
#include "fuzz/store/stats.h"
#include "props/measure.h"

/* Borrows what it points to. */
struct findings {
    struct output *output;
    struct stats *stats;
    struct measure *measure; /* learns where the crashes are */
};

/* File an input by the verdict of its plain run. Unless `is_news`, only a new bug is saved. Returns
 * 1 for a new bug. */
int findings_add_verdict(const struct findings *findings, struct bytes input,
                         const struct verdict *verdict, bool is_news, const struct origin *origin,
                         struct error *error);

/* Count an input that the fuzzer runs otherwise than the plain binary, and save the first ones. */
int findings_add_differing(const struct findings *findings, struct bytes input,
                           const struct origin *origin, struct error *error);

/* Save the last of `inputs` as unconfirmed, and all of them in a folder of sequences/. */
int findings_add_sequence(const struct findings *findings, const struct bytes *inputs, size_t count,
                          const struct origin *origin, const struct notes *notes,
                          struct error *error);

/* File a run that reached the timeout for a hang, or a limit. Unless `is_news`, only the
 * first of each is saved. */
int findings_add_runaway(const struct findings *findings, struct bytes input,
                         const struct run_result *result, bool is_news, const struct origin *origin,
                         struct error *error);
