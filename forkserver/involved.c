#include "forkserver/involved.h"

#include <string.h>

#define NOBODY SIZE_MAX

static const struct stage *stage_at(const struct involved *involved, size_t index)
{
    return &involved->readers->lineage.stages.items[index];
}

static const struct reader *reader_at(const struct involved *involved, size_t index)
{
    return &involved->readers->all.items[index];
}

size_t involved_learns(const struct involved *involved, size_t stage)
{
    const struct reader *reader = reader_at(involved, stage);
    /* Wrappers check that the file is there, with a call that tells its size too. */
    bool only_checks = stage_at(involved, stage)->kind && involved->readers->has_read;
    return only_checks ? reader->took : MIN(reader->took, reader->measured);
}

bool involved_has_product(const struct involved *involved, size_t stage, const file_ids *files)
{
    for (size_t i = 0; i < involved->readers->all.count; i++) {
        const struct reader *other = reader_at(involved, i);
        /* Another input may make a silent program speak. */
        if (i != stage && stage_outlasts(stage_at(involved, i), involved->since) &&
            (file_ids_meet(files, &other->written) || file_ids_meet(files, &other->outputs)))
            return true;
    }
    return false;
}

static bool is_mere_wrapper(const struct involved *involved, size_t index)
{
    const struct stage *stage = stage_at(involved, index);
    const struct reader *reader = reader_at(involved, index);
    if (stage->kind == WRAPPER_NONE)
        return stage->started < involved->since && stage->only_leaves && stage->ended != NEVER;
    if (stage->kind == WRAPPER_UTILITY)
        return true;
    bool looks = reader->looked_around > involved->since;
    return !looks && !involved_has_product(involved, index, &reader->read);
}

/* Move the root up until it is above all that are involved. */
static void take_in_all(struct involved *involved)
{
    const struct lineage *lineage = &involved->readers->lineage;
    for (size_t i = 0; i < lineage->stages.count; i++) {
        if (i == involved->feeder || lineage_descends(lineage, i, involved->root))
            continue;
        bool takes_part =
            stage_outlasts(stage_at(involved, i), involved->since) && !is_mere_wrapper(involved, i);
        if (takes_part || involved_learns(involved, i) != NEVER)
            involved->root = lineage_common_ancestor(lineage, i, involved->root);
    }
}

/* Whether the stage is the system's cat, with one file at most and no option. */
static bool copies_whole(const struct stage *stage)
{
    size_t files = 0;
    for (const char *word = NULL; (word = stage_next_argument(stage, word));) {
        if (!strcmp(word, "--"))
            continue;
        if (word[0] == '-' && word[1])
            return false;
        files++;
    }
    const char *name = basename((const char *)stage->arguments.data);
    return stage->kind == WRAPPER_UTILITY && !strcmp(name, "cat") && files <= 1;
}

/* The program whose standard input only `feeder` writes and only itself reads, or NOBODY. */
static size_t find_fed(const struct involved *involved, size_t feeder)
{
    struct file_id pipe = reader_at(involved, feeder)->stdout_pipe;
    size_t fed = NOBODY;
    for (size_t i = 0; pipe.inode && i < involved->readers->all.count; i++) {
        const struct reader *reader = reader_at(involved, i);
        if (i != feeder && file_ids_have(&reader->written, pipe))
            return NOBODY;
        if (!file_ids_have(&reader->read, pipe))
            continue;
        if (fed != NOBODY || reader->stdin_pipe.inode != pipe.inode)
            return NOBODY;
        fed = i;
    }
    return fed;
}

/* Leave out the cat of `cat FILE | program`, if nothing else is involved. */
static bool try_piped(struct involved *involved, size_t feeder)
{
    size_t fed = copies_whole(stage_at(involved, feeder)) ? find_fed(involved, feeder) : NOBODY;
    if (fed == NOBODY || reader_at(involved, fed)->touched_stdin == NEVER)
        return false;
    struct involved piped = {involved->readers, fed, reader_at(involved, fed)->touched_stdin, true,
                             feeder};
    take_in_all(&piped);
    bool alone = piped.root == fed && reader_at(involved, fed)->touched == NEVER;
    if (alone)
        *involved = piped;
    return alone;
}

/* One that only opens the input and looks at its size may read another sample. */
static bool has_reader(const struct readers *readers)
{
    array_each (reader, &readers->all)
        if (reader->reads || (reader->opens && reader->measured != NEVER))
            return true;
    return false;
}

bool involved_find(struct involved *involved, const struct readers *readers, bool allow_piped)
{
    if (!has_reader(readers))
        return false;
    *involved = (struct involved){readers, .since = NEVER, .feeder = NOBODY};
    for (size_t i = 0; i < readers->all.count; i++) {
        if (involved_learns(involved, i) < involved->since) {
            involved->since = involved_learns(involved, i);
            involved->root = i;
        }
    }
    if (!allow_piped || !try_piped(involved, involved->root))
        take_in_all(involved);
    return true;
}
