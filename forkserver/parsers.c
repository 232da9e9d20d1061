#include "forkserver/parsers.h"

#include <string.h>

/* Whether the program of a stage, or a fork of it, gives the sample to a file or to a program. */
static bool hands_on(const struct readers *readers, size_t index)
{
    const struct stage *stages = readers->lineage.stages.items;
    size_t program = stages[index].program;
    for (size_t i = program; i < readers->all.count; i++) {
        bool is_own = stages[i].program == program;
        bool is_started = !is_own && stages[stages[i].parent].program == program;
        if ((is_own && readers->all.items[i].wrote_sample) ||
            (is_started && readers->all.items[i].given_sample))
            return true;
    }
    return false;
}

static bool reads_copy(const struct readers *readers, const struct reader *reader)
{
    array_each (other, &readers->all)
        if (other->wrote_sample && file_ids_meet(&reader->read, &other->written))
            return true;
    return false;
}

/* `cat -v` may leave the sample as it is, and change the next input. */
static bool is_cat_with_option(const struct stage *stage)
{
    if (strcmp(basename((const char *)stage->arguments.data), "cat") != 0)
        return false;
    for (const char *word = NULL; (word = stage_next_argument(stage, word));)
        if (word[0] == '-' && word[strspn(word, "-u")])
            return true;
    return false;
}

static bool parses(const struct involved *involved, size_t index)
{
    const struct readers *readers = involved->readers;
    const struct stage *stage = &readers->lineage.stages.items[index];
    const struct reader *reader = &readers->all.items[index];
    if (stage->kind == WRAPPER_NONE || is_cat_with_option(stage))
        return true;
    if (stage->kind != WRAPPER_SHELL)
        return reader->reads && !hands_on(readers, index);
    if (reader->reads || involved_has_product(involved, index, &reader->scripts))
        return true;
    return (reader->given_sample || reads_copy(readers, reader)) && !hands_on(readers, index);
}

static bool takes_part(const struct involved *involved, size_t index, size_t top)
{
    const struct lineage *lineage = &involved->readers->lineage;
    return lineage_descends(lineage, index, top) &&
           stage_outlasts(&lineage->stages.items[index], involved->since);
}

/* Whether the program that begins with the stage `program` starts one that is no wrapper and gets
 * the sample whole. It may well parse the files of those, and what one of the system tells it. */
static bool is_courier(const struct readers *readers, size_t program)
{
    const struct stage *stages = readers->lineage.stages.items;
    const struct reader *own = &readers->all.items[program];
    bool delivers = false;
    for (size_t i = program; i < readers->all.count; i++) {
        const struct reader *other = &readers->all.items[i];
        if (stages[i].kind || !lineage_descends(&readers->lineage, i, program))
            continue;
        const file_ids *taken = wrapper_is_of_system(stages[i].path) ? &own->read : &own->scripts;
        if (file_ids_meet(taken, &other->written))
            return false;
        delivers |= other->given_sample || other->reads || reads_copy(readers, other);
    }
    /* One that reads the input and keeps it to itself does so to parse it. */
    return delivers && (!own->reads || hands_on(readers, program));
}

void parsers_find_couriers(struct wrapper_set *couriers, const struct involved *involved,
                           size_t top)
{
    const struct lineage *lineage = &involved->readers->lineage;
    struct wrapper_set found = {0};
    struct wrapper_set others = {0};
    for (size_t i = top; i < lineage->stages.count; i++) {
        const struct stage *stage = &lineage->stages.items[i];
        if (stage->kind == WRAPPER_INTERPRETER && takes_part(involved, i, top))
            wrapper_set_add(is_courier(involved->readers, stage->program) ? &found : &others,
                            stage->path);
    }
    for (size_t i = 0; i < found.count; i++)
        if (!wrapper_set_has(&others, found.names[i]))
            wrapper_set_add(couriers, found.names[i]);
}

void parsers_find(struct wrapper_set *parsers, const struct involved *involved, size_t top)
{
    const struct lineage *lineage = &involved->readers->lineage;
    struct wrapper_set all = {0};
    bool any_covered = false;
    for (size_t i = top; i < lineage->stages.count; i++) {
        const struct stage *stage = &lineage->stages.items[i];
        if (!takes_part(involved, i, top))
            continue;
        bool is_spared = wrapper_is_spared(stage->path);
        bool covered = !is_spared || parses(involved, i);
        any_covered |= covered;
        if (is_spared)
            wrapper_set_add(covered ? parsers : &all, stage->path);
    }
    /* With nothing else to cover, these are what the user means. */
    if (!any_covered)
        wrapper_set_join(parsers, &all);
}
