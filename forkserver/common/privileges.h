/* privileges.h: what a confined server does to give up its privileges, or needs them for. Changes
 * of user and group, of capabilities and of the root directory succeed, and the server sees their
 * effect, but the kernel knows nothing of them. Freestanding. */
#pragma once
#include "forkserver/common/new_root.h"

#define GROUP_LIMIT 32

struct ids {
    uint32_t real, effective, saved;
};

/* Of one thread, and inherited by what it starts. */
struct privileges {
    uint32_t first_user; /* may do what root may, until it gives that up for good */
    bool gave_up;
    struct ids user, group;
    bool has_groups; /* it has set them */
    uint32_t group_count, groups[GROUP_LIMIT];
    struct new_root root;
};

void privileges_init(struct privileges *privileges, uint32_t user, uint32_t group);
/* Costs little, unlike an assignment. */
void privileges_copy(struct privileges *to, const struct privileges *from);

/* As network_begin() and network_finish(). */
bool privileges_begin(const struct privileges *privileges, const struct guest *guest,
                      const struct call *call, struct guest_step *step);
long privileges_finish(struct privileges *privileges, const struct guest *guest,
                       const struct guest_step *step, long result);
