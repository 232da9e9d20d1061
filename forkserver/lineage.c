#include "forkserver/lineage.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "forkserver/procfs.h"
#include "forkserver/tracee.h"

const char *stage_next_argument(const struct stage *stage, const char *word)
{
    const char *first = (const char *)stage->arguments.data;
    word = word ?: first;
    word += strlen(word) + 1;
    return word < first + stage->arguments.size ? word : NULL;
}

static size_t add_stage(struct lineage *lineage, size_t parent, struct stage stage)
{
    stage.parent = parent;
    stage.depth = lineage->stages.count ? lineage->stages.items[parent].depth + 1 : 0;
    stage.started = lineage->now;
    stage.ended = NEVER;
    array_push(&lineage->stages, stage);
    return lineage->stages.count - 1;
}

static void note_exec(struct lineage *lineage, struct tracee *tracee)
{
    if (lineage->stages.count) {
        lineage->stages.items[tracee->image].ended = lineage->now;
        lineage->stages.items[tracee->image].gone = true;
    }
    struct stage stage = {
        .program = lineage->stages.count, .pid = tracee->tid, .path = tracee_program(tracee->tid)};
    const char *words = procfs_read(tracee->tid, "cmdline", &stage.arguments.size);
    stage.arguments.data = (const uint8_t *)words;
    stage.kind = wrapper_kind(stage.path, words);
    tracee->image = add_stage(lineage, tracee->image, stage);
}

/* The child inherits the new stage from its parent, which gives it back at its next stop. */
static void note_fork(struct lineage *lineage, struct tracee *tracee)
{
    lineage_look(lineage);
    struct stage *parent = &lineage->stages.items[tracee->image];
    parent->only_leaves = true;
    struct stage child = {.program = parent->program,
                          .fork_number = parent->forks++,
                          .path = parent->path,
                          .arguments = parent->arguments,
                          .kind = parent->kind,
                          .forker = tracee->tid};
    tracee->image = add_stage(lineage, tracee->image, child);
}

/* What a program does that has put its child in the background: tidy up, or write its pid file. */
static bool is_part_of_leaving(const struct call *call)
{
    const struct syscall_row *row = syscall_row(call->number);
    switch (call->number) {
    case SYS_exit_group:
    case SYS_close:
    case SYS_write:
    case SYS_writev:
    case SYS_getpid:
    case SYS_rt_sigprocmask:
    case SYS_rt_sigaction:
    case SYS_brk:
    case SYS_munmap:
    case SYS_fstat:
    case SYS_newfstatat:
        return true;
    default:
        return row->open_flags && syscall_argument(call, row->open_flags, 0) & O_WRONLY;
    }
}

size_t lineage_note(struct lineage *lineage, const struct tracee_stop *stop)
{
    struct tracee *tracee = stop->tracee;
    lineage->now++;
    if (lineage->stages.count) {
        struct stage *last = &lineage->stages.items[tracee->image];
        if (last->forker == tracee->tid)
            tracee->image = last->parent;
        else if (!last->pid)
            last->pid = tracee->tid;
    }
    if (stop->event == TRACEE_EXEC)
        note_exec(lineage, tracee);
    size_t index = tracee->image;
    struct stage *stage = &lineage->stages.items[index];
    if (stop->event != TRACEE_SYSCALL)
        return index;
    stage->only_leaves &= is_part_of_leaving(&stop->call);
    if (stop->call.number == SYS_exit_group)
        stage->ended = lineage->now;
    if (tracee_starts_process(tracee->tid, &stop->call))
        note_fork(lineage, tracee);
    return index;
}

void lineage_look(struct lineage *lineage)
{
    array_each (stage, &lineage->stages) {
        if (!stage->gone && stage->pid)
            stage->gone = kill(stage->pid, 0) && errno == ESRCH;
        if (!stage->gone)
            stage->seen = lineage->now;
    }
}

void lineage_free(struct lineage *lineage)
{
    for (size_t i = 0; i < lineage->stages.count; i++) {
        struct stage *stage = &lineage->stages.items[i];
        if (stage->program == i) {
            free(stage->path);
            free((void *)stage->arguments.data);
        }
    }
    array_free(&lineage->stages);
}

bool lineage_descends(const struct lineage *lineage, size_t stage, size_t ancestor)
{
    while (stage > ancestor)
        stage = lineage->stages.items[stage].parent;
    return stage == ancestor;
}

size_t lineage_common_ancestor(const struct lineage *lineage, size_t one, size_t other)
{
    while (!lineage_descends(lineage, one, other))
        other = lineage->stages.items[other].parent;
    return other;
}

bool stage_outlasts(const struct stage *stage, size_t time)
{
    /* A fork that failed has no process. */
    return stage->pid && stage->ended >= time && MAX(stage->seen, stage->started) >= time;
}
