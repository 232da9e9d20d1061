#include "forkserver/file_point.h"

#include <stdio.h>
#include <string.h>

#include "forkserver/parsers.h"

/* The first process's stage at `time`. */
static size_t first_process(const struct lineage *lineage, size_t time)
{
    const struct stage *stages = lineage->stages.items;
    size_t found = 0;
    for (size_t i = 0; i < lineage->stages.count && stages[i].started < time; i++)
        if (stages[i].pid == stages[0].pid)
            found = i;
    return found;
}

/* Whether anything from the stage `top` down is there at `time` or later, or has the input. */
static bool matters(const struct involved *involved, size_t top, size_t time)
{
    const struct lineage *lineage = &involved->readers->lineage;
    for (size_t i = top; i < lineage->stages.count; i++) {
        const struct stage *stage = &lineage->stages.items[i];
        bool is_there = stage->pid && MAX(stage->seen, stage->started) >= time;
        if ((is_there || involved_learns(involved, i) != NEVER) &&
            lineage_descends(lineage, i, top))
            return true;
    }
    return false;
}

/* A snapshot holds one process. So it comes before the stage's first touch of the input, and before
 * each fork that has not been waited for by then. */
static void find_place(struct snapshot_point *point, const struct involved *involved, size_t top)
{
    const struct lineage *lineage = &involved->readers->lineage;
    const struct reader *reader = &involved->readers->all.items[top];
    size_t time = involved->piped ? reader->touched_stdin : reader->touched;
    point->place = PLACE_INPUT;
    point->forks = 0;
    for (size_t i = lineage->stages.count - 1; i > top; i--) {
        const struct stage *child = &lineage->stages.items[i];
        if (child->parent != top || child->program == i || child->started > time ||
            !matters(involved, i, MIN(time, involved->since)))
            continue;
        time = child->started;
        point->place = PLACE_FORK;
        point->forks = child->fork_number;
    }
}

/* A fork, such as a daemon's last, is found again as the first of its program to touch the input.
 */
static bool can_be_in_fork(const struct involved *involved)
{
    const struct readers *readers = involved->readers;
    const struct stage *stages = readers->lineage.stages.items;
    size_t root = involved->root;
    for (size_t i = 0; i < readers->all.count; i++)
        if (stages[i].program == stages[root].program &&
            readers->all.items[i].touched < readers->all.items[root].touched)
            return false;
    struct snapshot_point trial;
    find_place(&trial, involved, root);
    return trial.place == PLACE_INPUT;
}

static void name_program(struct snapshot_point *point, const struct lineage *lineage, size_t index)
{
    const struct stage *stages = lineage->stages.items;
    snprintf(point->image, sizeof point->image, "%s", stages[index].path);
    for (size_t i = 0; i < index; i++)
        point->occurrence += stages[i].program == i && !strcmp(stages[i].path, point->image);
}

static void list_wrappers(struct snapshot_point *point, const struct involved *involved, size_t top)
{
    const struct lineage *lineage = &involved->readers->lineage;
    for (size_t i = 0; i < lineage->stages.count; i++) {
        const struct stage *stage = &lineage->stages.items[i];
        if (!stage->kind || lineage_descends(lineage, i, top))
            continue;
        bool stays = stage_outlasts(stage, involved->since);
        point->is_wrapped |= stays;
        if (stays || lineage_descends(lineage, top, i) || involved_learns(involved, i) != NEVER)
            wrapper_set_add(&point->wrappers, stage->path);
    }
}

bool file_point_choose(struct snapshot_point *point, const struct readers *readers,
                       const struct target *target)
{
    const struct lineage *lineage = &readers->lineage;
    enum snapshot_choice choice = target->snapshot;
    bool in_first = choice == SNAPSHOT_FIRST_PROCESS || choice == SNAPSHOT_AT_START;
    struct involved involved;
    if (!involved_find(&involved, readers, !in_first)) {
        name_program(point, lineage, 0);
        point->place = PLACE_START;
        return target->may_ignore_input;
    }
    size_t top = involved.root;
    if (in_first)
        top = lineage_common_ancestor(lineage, top, first_process(lineage, involved.since));
    size_t program = lineage->stages.items[top].program;
    point->any_fork = top != program && choice == SNAPSHOT_LATE && can_be_in_fork(&involved);
    if (!point->any_fork)
        top = program;

    name_program(point, lineage, program);
    point->depth = lineage->stages.items[top].depth;
    point->piped = involved.piped;
    if (choice == SNAPSHOT_READER_START || choice == SNAPSHOT_AT_START)
        point->place = PLACE_START;
    else
        find_place(point, &involved, top);
    parsers_find(&point->parsers, &involved, top);
    parsers_find_couriers(&point->couriers, &involved, top);
    point->spares_image = !wrapper_set_has(&point->parsers, point->image);
    list_wrappers(point, &involved, top);
    return true;
}
