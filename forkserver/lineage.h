/* lineage.h: the tree of all that a command starts under ptrace, by fork and by exec. */
#pragma once
#include "forkserver/tracees.h"
#include "props/wrappers.h"

/* Times count the stops so far, from 1 on. */
#define NEVER SIZE_MAX

/* One process with its threads, from a fork or an exec to its end or its next exec. */
struct stage {
    size_t parent;  /* the stage that has started it; the first is its own */
    size_t program; /* the stage that its program began with: itself, unless it is a fork */
    size_t depth;
    size_t fork_number; /* of a fork: how many its parent had made before */
    pid_t pid;
    size_t started, ended;
    size_t seen;  /* when its process was last found to exist, if only as a zombie */
    size_t forks; /* that it has made */
    bool
        only_leaves; /* since the last of those, it has done nothing that could hear from a child */

    /* These are its program's. */
    char *path;
    struct bytes arguments; /* each with its NUL */
    enum wrapper_kind kind;

    /* Private. */
    pid_t forker;
    bool gone;
};

/* Starts zeroed. A stage comes after its parent. */
struct lineage {
    ARRAY(struct stage) stages;
    size_t now;
};

/* Take note of any stop of a tracee; its system calls and fates must all be shown. Returns its
 * stage. */
size_t lineage_note(struct lineage *lineage, const struct tracee_stop *stop);
/* Update `seen` in all stages. That is done at each fork too. */
void lineage_look(struct lineage *lineage);
void lineage_free(struct lineage *lineage);

/* A stage descends from itself too. */
bool lineage_descends(const struct lineage *lineage, size_t stage, size_t ancestor);
size_t lineage_common_ancestor(const struct lineage *lineage, size_t one, size_t other);

/* Whether it was there at or after `time`, when there has been a look. */
bool stage_outlasts(const struct stage *stage, size_t time);
/* The argument after `word`, or with NULL the first after the program's name; NULL at the end. */
const char *stage_next_argument(const struct stage *stage, const char *word);
