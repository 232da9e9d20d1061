#include "tools/coverage/collection.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "tools/coverage/builds.h"
#include "tools/coverage/entry.h"
#include "tools/coverage/replay.h"
#include "tools/coverage/stored.h"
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
    struct subject *subject = subject_load(instance, collection->overrides);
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
    array_each (instance, &collection->instances)
        if (stored_counts(&collection->instances, instance))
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

void collection_move(struct collection *collection, struct subject *subject)
{
    array_each (group, &collection->groups)
        group->subject = subject;
    collection->is_moved = true;
    covered_free(&collection->covered);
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
                         "%s. The queue cannot be run again: %s. To measure it with a program "
                         "of your choice: slime-pt coverage DIR -- TARGET [ARGUMENT...]",
                         reason, cause.message);
    notes_say(&collection->notes, "%s. The queue was run again, on the present build", reason);
    return 0;
}

static bool has_unpacked_code(const struct covered *covered)
{
    const struct program *program = covered->reach->program;
    for (uint32_t i = 0; i < program_module_count(program); i++)
        if (table_find(&covered->modules, i) && program_module(program, i)->unpacked)
            return true;
    return false;
}

/* Why the stored edges do not serve, or NULL. `start_up` has those of the present command. */
static const char *find_objection(const struct stored *stored, const struct covered *start_up)
{
    if (stored->problems.count)
        return stored->problems.items[0];
    if (!builds_comparable(start_up, &stored->covered))
        return "The command runs another program or library than when its coverage was stored";
    if (!start_up->edges.count && has_unpacked_code(&stored->covered))
        return "A packed program has to run before its build is known";
    return NULL;
}

static int measure_inputs(struct collection *collection, struct group *group,
                          const struct stored *stored, const struct covered *start_up,
                          struct error *error)
{
    if (collection->is_moved)
        return run_group(collection, group, error);
    const char *objection = find_objection(stored, start_up);
    if (objection)
        return measure_again(collection, group, objection, error);
    covered_join(&collection->covered, &stored->covered);
    return 0;
}

static void add_start_up(void *context, const struct listed_input *file, struct hits hits)
{
    (void)file;
    struct covered *covered = context;
    for (size_t i = 0; i < hits.count; i++)
        covered_add(covered, program_edge(covered->reach->program, hits.items[i].id), 0);
}

static int run_start_up(struct covered *start_up, const struct group *group, struct error *error)
{
    if (!group->subject)
        return error_set(error, -ENOENT, NO_COMMAND);
    struct program *program = start_up->reach->program;
    return replay_from_start(
        &(struct replay){group->subject, &group->files, program, add_start_up, start_up}, error);
}

/* Start the target, and run the inputs too unless the stored edges are of what has started. */
static int measure_with_start(struct collection *collection, struct group *group,
                              const struct stored *stored, struct error *error)
{
    struct covered start_up = {collection->covered.reach};
    struct error cause;
    int failure = run_start_up(&start_up, group, &cause);
    int code = failure == -EINTR ? error_set(error, failure, "%s", cause.message)
                                 : measure_inputs(collection, group, stored, &start_up, error);
    bool has_stored_start = stored->has_start_up && !find_objection(stored, &start_up);
    if (!code && failure && !has_stored_start)
        notes_say(&collection->notes,
                  "Code that runs only before the target turns to its input counts as not reached, "
                  "since the target could not be started: %s",
                  cause.message);
    covered_join(&collection->covered, &start_up);
    covered_free(&start_up);
    return code;
}

/* Only a start shows what a script, a packed program or a link to another file runs today. */
static bool names_stored_program(const struct subject *subject, const struct covered *covered)
{
    AUTO_FREE char *path = subject ? subject_program(subject) : NULL;
    const struct program *program = covered->reach->program;
    for (uint32_t i = 0; path && i < program_module_count(program); i++)
        if (table_find(&covered->modules, i) && strcmp(program_module(program, i)->path, path) == 0)
            return !has_unpacked_code(covered);
    return false;
}

static int measure_group(struct collection *collection, struct group *group, struct error *error)
{
    struct stored stored = {{collection->covered.reach}};
    array_each (instance, &group->instances)
        if (!collection->is_moved)
            stored_add(&stored, *instance);
    int code = 0;
    bool suffices = stored.has_start_up && !stored.problems.count &&
                    names_stored_program(group->subject, &stored.covered);
    if (suffices || !group->files.count)
        covered_join(&collection->covered, &stored.covered);
    else
        code = measure_with_start(collection, group, &stored, error);
    stored_free(&stored);
    if (!code && entry_add(&collection->covered, group->subject))
        notes_say(&collection->notes, ENTRY_CAVEAT);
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
