/* shadow_changes.h: makes the target's changes to files, in the store (shadow.h).
 *
 * Each function is the system call of its name, and returns its result or -errno. It succeeds where
 * the user could have changed the real file. A real file is copied before its first change. */
#pragma once
#include "forkserver/sandbox/shadow.h"

/* Whether the place stays as Landlock has it: devices, the output directory, and a real input. */
bool shadow_excludes(const struct shadow *shadow, const struct place *place);

int shadow_open(struct shadow *shadow, const struct place *place, int flags, mode_t mode);
int shadow_truncate(struct shadow *shadow, const struct place *place, off_t size);
int shadow_mkdir(struct shadow *shadow, const struct place *place, mode_t mode);
int shadow_symlink(struct shadow *shadow, const char *content, const struct place *place);
int shadow_link(struct shadow *shadow, const struct place *from, const struct place *to);
int shadow_unlink(struct shadow *shadow, const struct place *place, int flags);
/* A real directory gives -EXDEV, as in an overlay. */
int shadow_rename(struct shadow *shadow, const struct place *from, const struct place *to,
                  unsigned flags);

/* These two change only regular files, and do nothing to the rest. */
int shadow_chmod(struct shadow *shadow, const struct place *place, mode_t mode);
int shadow_utimens(struct shadow *shadow, const struct place *place, const struct timespec *times);
