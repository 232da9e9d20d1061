/* family.h: keeps the list of the run's processes (common/family.h), to tell when all of them have
 * ended or can only wait. */
#pragma once
#include "forkserver/agent/base/thread.h"

void family_begin_run(void);

/* A place for a child that is about to be made, or NULL if there are too many. */
struct member *family_reserve(void);
/* The calling process takes its place: `member`, or the one that already has its pid. */
void family_join(struct member *member);
void family_rejoin(void);
/* Process `pid` has been reaped. */
void family_forget(int pid);

/* The caller runs on; or is about to block in the kernel, or to end. */
void family_note_running(void);
void family_note_blocking(void);
/* The caller has found nothing to do since the family's `stirs` were `seen`. Returns whether that
 * has raised the `news`. */
bool family_note_polling(uint32_t seen, struct outlook outlook);
/* Have every member that polls look again. */
void family_stir(void);

enum family_state {
    FAMILY_WORKS,   /* wait for news */
    FAMILY_SETTLES, /* ask again in a moment */
    FAMILY_RESTS,   /* no other member can do anything until time passes */
};

/* What the other members do, as of `seen`. If they rest, their outlooks are added to `outlook`. */
enum family_state family_survey(uint32_t seen, struct outlook *outlook);

/* The caller has asked for this signal at its parent's death. */
void family_note_death_signal(int number);
/* In the worker, which lives on: the first process has exited. */
void family_tell_of_exit(int status);
/* Whether all other members have ended. */
bool family_is_gone(void);

/* Sleep for at most `ns`, unless the family's `news` are no longer `known`. */
void family_await_news(uint32_t known, uint64_t ns);
