#include "tools/coverage/reaching.h"

#include <errno.h>

#include "tools/coverage/goal.h"
#include "tools/coverage/replay.h"
#include "tools/text/say.h"
#include "util/alloc.h"

struct search {
    const struct covered *covered;
    goal wanted;

    /* Of the group at hand. */
    const struct listed_input *files;
    bool *reaches;           /* by file */
    ARRAY(struct hit) whole; /* of the first file's run from the start */
    edge_list start_up;
};

static void keep_whole_run(void *context, const struct listed_input *file, struct hits hits)
{
    (void)file;
    struct search *search = context;
    for (size_t i = 0; i < hits.count; i++)
        array_push(&search->whole, hits.items[i]);
}

/* What a run from the start takes more often than one from the snapshot, every run takes. */
static void find_start_up(struct search *search, struct hits from_snapshot)
{
    struct table counts = {0};
    for (size_t i = 0; i < from_snapshot.count; i++)
        *table_slot(&counts, from_snapshot.items[i].id) = from_snapshot.items[i].count;
    array_each (hit, &search->whole)
        if (hit->count > table_get(&counts, hit->id))
            array_push(&search->start_up, program_edge(search->covered->reach->program, hit->id));
    table_free(&counts);
}

static void judge(void *context, const struct listed_input *file, struct hits hits)
{
    struct search *search = context;
    struct reach *reach = search->covered->reach;
    if (file == search->files)
        find_start_up(search, hits);
    edge_list edges = {0};
    array_each (edge, &search->start_up)
        array_push(&edges, *edge);
    for (size_t i = 0; i < hits.count; i++)
        array_push(&edges, program_edge(reach->program, hits.items[i].id));
    struct executed executed = {0};
    executed_infer(&executed, reach, &edges, &search->covered->entries);
    search->reaches[file - search->files] = goal_is_reached(&search->wanted, &executed);
    executed_free(&executed);
    array_free(&edges);
}

static int search_files(struct search *search, struct subject *subject, const input_list *files,
                        name_list *paths, struct error *error)
{
    if (!subject)
        return error_set(error, -ENOENT,
                         "the campaign does not record its command: add '-- ./target @@'");
    AUTO_FREE bool *reaches = alloc_zeroed(files->count, sizeof *reaches);
    search->files = files->items;
    search->reaches = reaches;
    struct replay replay = {subject, files, search->covered->reach->program, keep_whole_run,
                            search};
    struct error cause;
    int failure = replay_from_start(&replay, &cause);
    replay.handler = judge;
    int code = failure == -EINTR ? error_set(error, failure, "%s", cause.message)
                                 : replay_all(&replay, error);
    if (failure && !code)
        say_note("what runs before the target turns to its input is not searched: %s",
                 cause.message);
    for (size_t i = 0; i < files->count; i++)
        if (reaches[i])
            array_push(paths, alloc_format("%s", files->items[i].path));
    array_free(&search->whole);
    array_free(&search->start_up);
    return code;
}

int reaching_find(name_list *paths, size_t *tried, const struct collection *collection,
                  const char *name, struct error *error)
{
    struct search search = {&collection->covered};
    int code = goal_find(&search.wanted, &collection->covered, name, error);
    *tried = 0;
    array_each (group, &collection->groups) {
        input_list saved = {0};
        collection_list_shelf(group, "queue", &saved);
        collection_list_shelf(group, "crashes", &saved);
        const input_list *files = group->instances.count ? &saved : &group->files;
        *tried += files->count;
        if (!code && files->count)
            code = search_files(&search, group->subject, files, paths, error);
        listing_free_inputs(&saved);
    }
    array_free(&search.wanted);
    return code;
}
