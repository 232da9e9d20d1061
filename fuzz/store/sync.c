#include "fuzz/store/sync.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "fuzz/store/origin.h"
#include "fuzz/store/output.h"
#include "fuzz/store/stats.h"
#include "util/alloc.h"
#include "util/file.h"
#include "util/table.h"

/* Among up to this many siblings, a secondary takes the role of main without waiting its turn. */
#define FEW_SIBLINGS 8
/* In the marker of a secondary that acts as main; a true main's is empty. */
#define ACTING "acting\n"

struct peer {
    char *name;
    uint32_t next_id;
    /* Of its queue when last listed. A directory can change twice within one tick of the file
     * system's clock, so it counts as unchanged only after two listings with the same time. */
    struct timespec changed;
    unsigned listings;
    bool is_source;
};

struct sync {
    struct sync_options options;
    bool is_hub;
    ARRAY(struct peer) peers;
    struct table peer_by_name; /* hash to index plus one */
    ARRAY(size_t) sources;     /* the peers that are read */
    size_t hub;                /* for a secondary: a running main among them, plus one */
    size_t rounds_to_survey;
    unsigned rounds_without_hub;
    struct table foreign_seen;
};

static char *path_in(const struct sync *sync, const char *instance, const char *name)
{
    return alloc_format("%s/%s/%s", sync->options.root, instance, name);
}

static int set_hub(struct sync *sync, bool is_hub, struct error *error)
{
    AUTO_FREE char *marker = path_in(sync, sync->options.name, "is_main_node");
    sync->is_hub = is_hub;
    if (!is_hub) {
        unlink(marker);
        return 0;
    }
    struct bytes text = {(const uint8_t *)ACTING, sync->options.main ? 0 : strlen(ACTING)};
    return file_write(marker, text, error);
}

int sync_open(struct sync **sync, const struct sync_options *options, struct error *error)
{
    *sync = alloc_zeroed(1, sizeof **sync);
    (*sync)->options = *options;
    AUTO_FREE char *positions = path_in(*sync, options->name, ".synced");
    int code = file_make_directories(positions, error);
    return code ? code : set_hub(*sync, options->main, error);
}

void sync_close(struct sync *sync)
{
    if (!sync)
        return;
    set_hub(sync, false, NULL);
    array_each (peer, &sync->peers)
        free(peer->name);
    array_free(&sync->peers);
    array_free(&sync->sources);
    table_free(&sync->peer_by_name);
    table_free(&sync->foreign_seen);
    free(sync);
}

static char *position_path(const struct sync *sync, const char *peer)
{
    return alloc_format("%s/%s/.synced/%s", sync->options.root, sync->options.name, peer);
}

/* Read `name` from now on, and return its index. */
static size_t add_source(struct sync *sync, const char *name)
{
    uint64_t *slot = table_slot(&sync->peer_by_name, XXH3_64bits(name, strlen(name)));
    if (!*slot) {
        struct peer peer = {.name = alloc_format("%s", name)};
        AUTO_FREE char *path = position_path(sync, name);
        AUTO_FREE char *position = NULL;
        size_t size;
        if (file_read(path, KIB, &position, &size, &(struct error){0}) == 0)
            memcpy(&peer.next_id, position, MIN(size, sizeof peer.next_id));
        array_push(&sync->peers, peer);
        *slot = sync->peers.count;
    }
    size_t index = *slot - 1;
    if (!sync->peers.items[index].is_source)
        array_push(&sync->sources, index);
    sync->peers.items[index].is_source = true;
    return index;
}

enum role {
    ROLE_SECONDARY,
    ROLE_IDLE_MAIN, /* killed, or a copy from another machine */
    ROLE_ACTING_MAIN,
    ROLE_MAIN,
};

static enum role role_of(const struct sync *sync, const char *name)
{
    AUTO_FREE char *marker = path_in(sync, name, "is_main_node");
    struct stat status;
    if (stat(marker, &status))
        return ROLE_SECONDARY;
    AUTO_FREE char *directory = path_in(sync, name, ".");
    struct stats stats;
    if (!output_is_locked(directory) &&
        (stats_read(&stats, directory, &(struct error){0}) || !stats.running))
        return ROLE_IDLE_MAIN;
    return status.st_size ? ROLE_ACTING_MAIN : ROLE_MAIN;
}

static void list_siblings(const struct sync *sync, name_list *names)
{
    listing_names(names, sync->options.root, "");
    size_t kept = 0;
    array_each (name, names)
        if (**name == '.' || strcmp(*name, sync->options.name) == 0)
            free(*name);
        else
            names->items[kept++] = *name;
    names->count = kept;
}

static bool has_queue(const struct sync *sync, const char *name)
{
    AUTO_FREE char *queue = path_in(sync, name, "queue");
    return access(queue, F_OK) == 0;
}

/* Whether a secondary that sees no running main should act as one. Those whose names sort early
 * go first, so that hundreds that start together do not all do it. */
static bool should_act(struct sync *sync, const name_list *siblings)
{
    size_t rank = 0;
    array_each (name, siblings)
        rank += strcmp(*name, sync->options.name) < 0;
    unsigned waited = sync->rounds_without_hub++;
    if (siblings->count > FEW_SIBLINGS && rank >> MIN(waited, 63))
        return false;
    array_each (name, siblings)
        if (has_queue(sync, *name))
            return true;
    return false;
}

/* Look at every sibling, to settle our role and whom we read. */
static int survey(struct sync *sync, struct error *error)
{
    name_list siblings = {0};
    list_siblings(sync, &siblings);
    array_each (index, &sync->sources)
        sync->peers.items[*index].is_source = false;
    sync->sources.count = sync->hub = 0;

    for (size_t i = 0; !sync->options.main && i < siblings.count; i++) {
        const char *name = siblings.items[i];
        enum role role = role_of(sync, name);
        size_t index = role == ROLE_SECONDARY ? 0 : add_source(sync, name);
        /* Of two that act as main, the later name steps down. */
        if (role == ROLE_MAIN ||
            (role == ROLE_ACTING_MAIN && (!sync->is_hub || strcmp(name, sync->options.name) < 0)))
            sync->hub = index + 1;
    }
    if (sync->hub)
        sync->rounds_without_hub = 0;
    bool is_hub =
        sync->options.main || (!sync->hub && (sync->is_hub || should_act(sync, &siblings)));
    for (size_t i = 0; is_hub && i < siblings.count; i++)
        add_source(sync, siblings.items[i]);
    /* A secondary's survey costs a lookup for each sibling, so it comes that much more rarely. */
    sync->rounds_to_survey = sync->hub ? siblings.count : 0;
    listing_free_names(&siblings);
    return is_hub == sync->is_hub ? 0 : set_hub(sync, is_hub, error);
}

/* Whether one of the ids from `start` up to `end` has no name. */
static bool has_gap(const name_list *names, uint32_t start, uint32_t end)
{
    uint64_t expected = start;
    array_each (name, names)
        if (output_id(*name) == expected)
            expected++;
    return expected < end;
}

static bool came_from_us(const struct sync *sync, const char *name)
{
    struct origin origin = origin_parse(name);
    return origin.kind == ORIGIN_IMPORT && strcmp(origin.name, sync->options.name) == 0;
}

/* List the peer's files from its next id on, and return the id after the last. */
static uint32_t list_new(const struct sync *sync, const struct peer *peer, const char *queue,
                         input_list *files)
{
    name_list names = {0};
    listing_names(&names, queue, "id:");
    uint32_t end = names.count ? (uint32_t)output_id(names.items[names.count - 1]) + 1 : 0;
    uint32_t start = end < peer->next_id ? 0 : peer->next_id; /* it has started anew */
    /* A listing may miss an entry that appears meanwhile, and yet show a later one. All entries
     * below `end` are there by now, so what a second listing lacks of them does not exist. */
    if (has_gap(&names, start, end)) {
        listing_free_names(&names);
        listing_names(&names, queue, "id:");
    }
    array_each (name, &names) {
        if (output_id(*name) < start || output_id(*name) >= end || came_from_us(sync, *name))
            continue;
        AUTO_FREE char *path = alloc_format("%s/%s", queue, *name);
        listing_inputs(files, path, NULL, &(struct notes){0}, &(struct error){0});
    }
    listing_free_names(&names);
    /* afl-fuzz creates a file first and fills it afterwards. */
    if (files->count && !files->items[files->count - 1].size)
        end--;
    return end;
}

static int read_peer(struct sync *sync, struct peer *peer, struct error *error)
{
    AUTO_FREE char *queue = path_in(sync, peer->name, "queue");
    struct stat status;
    if (stat(queue, &status))
        return 0;
    if (memcmp(&status.st_mtim, &peer->changed, sizeof peer->changed) != 0)
        peer->listings = 0;
    peer->changed = status.st_mtim;
    if (peer->listings == 2)
        return 0;

    input_list files = {0};
    uint32_t end = list_new(sync, peer, queue, &files);
    int code =
        sync->options.import(sync->options.context, peer->name, files.items, files.count, error);
    listing_free_inputs(&files);
    peer->listings += !code;
    if (code || end == peer->next_id)
        return code;
    peer->next_id = end;
    AUTO_FREE char *path = position_path(sync, peer->name);
    return file_write(path, (struct bytes){(const uint8_t *)&end, sizeof end}, error);
}

static int read_foreign(struct sync *sync, const char *directory, struct error *error)
{
    input_list files = {0};
    listing_inputs(&files, directory, sync->options.root, &(struct notes){0}, &(struct error){0});
    size_t fresh = 0;
    array_each (file, &files) {
        uint64_t key = XXH3_64bits_withSeed(file->path, strlen(file->path), file->changed_ns);
        if ((*table_slot(&sync->foreign_seen, key + file->size))++)
            free(file->path);
        else
            files.items[fresh++] = *file;
    }
    files.count = fresh;
    int code = sync->options.import(sync->options.context, "foreign", files.items, fresh, error);
    listing_free_inputs(&files);
    return code;
}

int sync_round(struct sync *sync, struct error *error)
{
    int code = 0;
    if (sync->rounds_to_survey &&
        role_of(sync, sync->peers.items[sync->hub - 1].name) > ROLE_IDLE_MAIN) {
        sync->rounds_to_survey--;
    } else {
        /* A main that has just ended may have last finds. */
        if (sync->hub)
            code = read_peer(sync, &sync->peers.items[sync->hub - 1], error);
        if (!code)
            code = survey(sync, error);
    }
    for (size_t i = 0; !code && i < sync->sources.count; i++)
        code = read_peer(sync, &sync->peers.items[sync->sources.items[i]], error);
    for (const char *const *next = sync->options.foreign; !code && next && *next; next++)
        code = read_foreign(sync, *next, error);
    return code;
}
