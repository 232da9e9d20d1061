/* triage.h: confirms crashes on the plain binary, groups them into bugs, and keeps a report and a
 * minimized input for each (fuzz/crash/bug.h). */
#pragma once
#include "fuzz/crash/review.h"
#include "fuzz/crash/runaways.h"

/* The triage borrows what these point to. */
struct triage_options {
    const struct target *target;
    struct program *program;
    const char *directory;              /* OUT/NAME */
    const volatile sig_atomic_t *stop;  /* NULL, or a flag that ends any wait with -EINTR */
    check_set checks;                   /* that may find a crash's cause */
    const struct snapshot_point *point; /* of the campaign's executor, or NULL */
    struct bug_ids ignored;
};

struct verdict {
    enum outcome outcome; /* of the plain run: OUTCOME_CRASH confirms the crash */
    int status;           /* as in struct run_result */
    /* For OUTCOME_EXIT: the plain run survived a fault, or exited with the status of a panic and
     * had none. The executor could not know that, so the input is no unconfirmed crash. */
    bool false_alarm;
    /* The rest is for a confirmed crash. */
    bool ignored; /* it shows only bugs that are to be ignored, and nothing below is set */
    bool new_bug; /* or one that has come back */
    uint64_t signature;
    bool located;      /* some frame is in a traced module */
    location location; /* the innermost one: within the faulting instruction or the call */
    uint64_t settled;  /* a bit for each of the first suspects that is itself one of the bugs */
};

struct triage;

struct triage *triage_open(const struct triage_options *options);
void triage_close(struct triage *triage);

/* Before all else: read the stored bugs, hangs and limits, and review them. Returns 1 if the target
 * has changed since any of them last ran. */
int triage_review(struct triage *triage, const struct review *review, struct error *error);

/* Its runs with filled memory, which a campaign may use too. */
struct fill_runs *triage_fills(struct triage *triage);

/* The part that reports on hangs and limits. */
struct runaways *triage_runaways(struct triage *triage);

/* Run `input`, which crashed under `chance` on an executor whose timeout is `timeout_ns`, on the
 * plain binary. A new bug is on disk on return. This takes some milliseconds. */
int triage_crash(struct triage *triage, struct bytes input, uint64_t chance, uint64_t timeout_ns,
                 struct verdict *verdict, struct error *error);
/* One run as it is, of at most `timeout_ns`, for an input that the fuzzer has not seen to crash. */
int triage_try(struct triage *triage, struct bytes input, uint64_t timeout_ns,
               bool explains_runaways, struct verdict *verdict, struct error *error);
/* As triage_crash(), for an input that may have an error of one of `checks`. Their confirmers
 * (confirmers.h) decide. */
int triage_suspect(struct triage *triage, check_set checks, struct bytes input, uint64_t chance,
                   uint64_t timeout_ns, struct verdict *verdict, struct error *error);

/* The same for all that a run of the fast tier suspects, in their order. */
int triage_suspects(struct triage *triage, struct bytes input, uint64_t chance, uint64_t timeout_ns,
                    struct suspects suspects, struct verdict *verdict, struct error *error);

/* Let the causes of crashes be looked for, and memory errors be minimized, on `screening`; NULL
 * takes it back. Its last suspects are then valid only until the next call to the triage, other
 * than triage_suspects(). */
void triage_lend_screening(struct triage *triage, struct screening *screening);

/* Whether confirming crashes is within its share of the time since triage_open(). While it is not,
 * a campaign lets further crashes wait. */
bool triage_has_time(const struct triage *triage);

/* Go on minimizing the inputs of new bugs, within a share of the time. Returns at once when there
 * is nothing to do, so call it often. It makes single runs on `executor`, the campaign's, and
 * changes its chance value. */
int triage_minimize(struct triage *triage, struct executor *executor, struct error *error);
/* At the end of a campaign: spend up to a second on what is left, even if `stop` is set. */
int triage_finish(struct triage *triage, struct executor *executor, struct error *error);

/* How many open bugs this instance has. */
size_t triage_bug_count(const struct triage *triage);
