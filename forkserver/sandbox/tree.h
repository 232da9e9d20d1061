/* tree.h: lists the descendants of a process. */
#pragma once
#include <sys/types.h>

#include "util/array.h"

typedef ARRAY(pid_t) pid_list;

struct tree {
    pid_list processes; /* parents before their children */
    pid_list threads;   /* of all those processes, the first ones included */
};

/* Replace `tree`, which may be zeroed, by what is below `root` now. Zombies count. */
void tree_read(struct tree *tree, pid_t root);
void tree_free(struct tree *tree);
