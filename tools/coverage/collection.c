#include "tools/coverage/collection.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "tools/coverage/builds.h"
#include "tools/coverage/replay.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/file.h"
#include "util/text.h"

#define NO_COMMAND "the campaign does not record its command"

/* The target runs in a directory of its own, from which a relative path would lead nowhere. */
static int list_inputs(input_list *files, const char *path, struct error *error)
{
    AUTO_FREE char *absolute = realpath(path, NULL);
    struct notes notes = say_notes();
    return listing_inputs(files, absolute ?: path, NULL, &notes, error);
}

static void list_shelf(const struct instance *instance, const char *shelf, input_list *files)
{
    AUTO_FREE char *path = alloc_format("%s/%s", instance->directory, shelf);
    list_inputs(files, path, &(struct error){0});
}

void collection_list_shelf(const struct group *group, const char *shelf, input_list *files)
{
    array_each (instance, &group->instances)
        list_shelf(*instance, shelf, files);
}

static bool is_same_command(const struct subject *a, const struct subject *b)
{
    if (!a || !b)
        return a == b;
    AUTO_FREE char *first = text_shell_command(a->options.target.argv);
    AUTO_FREE char *second = text_shell_command(b->options.target.argv);
    return strcmp(first, second) == 0 && strcmp(a->directory ?: "", b->directory ?: "") == 0;
}

static void add_instance(struct collection *collection, const struct instance *instance)
{
    struct subject *subject = subject_load(instance->directory, collection->overrides);
    struct group *group = collection->groups.items;
    size_t index = 0;
    while (index < collection->groups.count && !is_same_command(group[index].subject, subject))
        index++;
    if (index == collection->groups.count)
        array_push(&collection->groups, (struct group){subject, subject});
    else
        subject_free(subject);
    group = &collection->groups.items[index];
    array_push(&group->instances, instance);
    list_shelf(instance, "queue", &group->files);
}

static int open_corpus(struct collection *collection, struct error *error)
{
    array_push(&collection->groups, (struct group){0});
    input_list *files = &collection->groups.items->files;
    int code = list_inputs(files, collection->path, error);
    if (!code && !files->count)
        return error_set(error, -ENOENT, "%s holds no campaign and no inputs", collection->path);
    return code;
}

int collection_open(struct collection *collection, struct error *error)
{
    int code = instances_read(&collection->instances, collection->path, error);
    if (code == -ENOENT || code == -ENOTDIR)
        return open_corpus(collection, error);
    /* An afl-fuzz beside our instances runs another build, and they import what it finds. */
    bool any_ours = false;
    array_each (instance, &collection->instances)
        any_ours |= instance->stats.format_version > 0;
    array_each (instance, &collection->instances)
        if (instance->stats.format_version || !any_ours)
            add_instance(collection, instance);
    return code;
}

void collection_free(struct collection *collection)
{
    array_each (group, &collection->groups) {
        subject_free(group->loaded);
        array_free(&group->instances);
        listing_free_inputs(&group->files);
    }
    array_free(&collection->groups);
    instances_free(&collection->instances);
    covered_free(&collection->covered);
}

void collection_move(struct collection *collection, const struct subject *subject)
{
    array_each (group, &collection->groups)
        group->subject = subject;
    collection->is_moved = true;
    covered_free(&collection->covered);
}

static bool has_unpacked_code(const struct covered *covered)
{
    const struct program *program = covered->reach->program;
    for (uint32_t i = 0; i < program_module_count(program); i++)
        if (table_find(&covered->modules, i) && program_module(program, i)->unpacked)
            return true;
    return false;
}

/* Adds nothing unless the edges of all instances serve. A link may have been turned to another
 * build while the files that they name have stayed, which only a run shows. */
static int take_stored(struct covered *covered, const struct group *group,
                       const struct covered *start_up, struct error *error)
{
    struct covered stored = {covered->reach};
    int code = 0;
    array_each (instance, &group->instances)
        code = code ?: builds_add_stored(&stored, *instance, error);
    if (!code && !builds_comparable(start_up, &stored))
        code = error_set(error, -ESTALE,
                         "The command runs another program or library than when its coverage was "
                         "stored");
    if (!code && !start_up->edges.count && has_unpacked_code(&stored))
        code = error_set(error, -ESTALE, "A packed program has to run before its build is known");
    if (!code)
        covered_join(covered, &stored);
    covered_free(&stored);
    return code;
}

/* Instances hold copies of each other's inputs. */
static void drop_copies(input_list *files)
{
    struct table seen = {0};
    size_t kept = 0;
    array_each (file, files) {
        AUTO_FREE char *data = NULL;
        size_t size;
        uint64_t *copies = NULL;
        if (file_read(file->path, INPUT_LIMIT, &data, &size, &(struct error){0}) == 0)
            copies = table_slot(&seen, XXH3_64bits_withSeed(data, size, file->chance));
        if (copies && ++*copies > 1)
            free(file->path);
        else
            files->items[kept++] = *file;
    }
    files->count = kept;
    table_free(&seen);
}

static void count_input(void *context, const struct listed_input *file, struct hits hits)
{
    (void)file;
    for (size_t i = 0; i < hits.count; i++)
        ++*table_slot(context, hits.items[i].id);
}

static int run_group(struct collection *collection, struct group *group, struct error *error)
{
    if (!group->subject)
        return error_set(error, -ENOENT, NO_COMMAND);
    if (group->subject->was_unconfined && !group->subject->options.target.unconfined)
        notes_say(&collection->notes, "The campaign had --no-sandbox, but the target is confined "
                                      "here; `slime-pt coverage --no-sandbox` runs it as it was");
    if (group->instances.count > 1)
        drop_copies(&group->files);
    struct program *program = collection->covered.reach->program;
    struct table inputs = {0};
    int code = replay_all(
        &(struct replay){group->subject, &group->files, program, count_input, &inputs}, error);
    for (uint32_t id = 0; id < program_edge_count(program); id++)
        if (table_find(&inputs, id))
            covered_add(&collection->covered, program_edge(program, id), table_get(&inputs, id));
    table_free(&inputs);
    return code;
}

static int measure_again(struct collection *collection, struct group *group, const char *reason,
                         struct error *error)
{
    struct error cause;
    int code = run_group(collection, group, &cause);
    if (code)
        return error_set(error, code,
                         "%s, and the queue cannot be run again: %s. To measure it with a program "
                         "of your choice: slime-pt coverage DIR -- TARGET [ARGUMENT...]",
                         reason, cause.message);
    notes_say(&collection->notes, "%s. The queue was run again, on the present build", reason);
    return 0;
}

static int measure_inputs(struct collection *collection, struct group *group,
                          const struct covered *start_up, struct error *error)
{
    if (collection->is_moved)
        return group->files.count ? run_group(collection, group, error) : 0;
    struct error reason;
    if (take_stored(&collection->covered, group, start_up, &reason) == 0 || !group->files.count)
        return 0;
    return measure_again(collection, group, reason.message, error);
}

static void add_start_up(void *context, const struct listed_input *file, struct hits hits)
{
    (void)file;
    struct covered *covered = context;
    for (size_t i = 0; i < hits.count; i++)
        covered_add(covered, program_edge(covered->reach->program, hits.items[i].id), 0);
}

static int measure_group(struct collection *collection, struct group *group, struct error *error)
{
    struct covered start_up = {collection->covered.reach};
    struct replay replay = {group->subject, &group->files, start_up.reach->program, add_start_up,
                            &start_up};
    struct error cause = {NO_COMMAND};
    bool failed = group->files.count && (!group->subject || replay_from_start(&replay, &cause));
    int code = measure_inputs(collection, group, &start_up, error);
    if (!code && failed)
        notes_say(&collection->notes,
                  "Code that runs only before the target turns to its input counts as not reached, "
                  "since the target could not be started: %s",
                  cause.message);
    covered_join(&collection->covered, &start_up);
    covered_free(&start_up);
    return code;
}

int collection_measure(struct collection *collection, struct error *error)
{
    int code = 0;
    array_each (group, &collection->groups)
        code = code ?: measure_group(collection, group, error);
    if (!code)
        covered_infer(&collection->covered);
    return code;
}
