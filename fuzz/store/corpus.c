#include "fuzz/store/corpus.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "forkserver/common/outcome.h"
#include "util/alloc.h"
#include "util/file.h"
#include "util/table.h"

#define CACHE_BYTES (32 * MIB)
/* Entries are stored by id, so ids may run only this far ahead of the number of files. */
#define GAP_LIMIT 1000000

/* afl-fuzz cannot resume from a queue/ that holds anything it does not know. */
#define QUEUE    "queue"
#define TRIMMED  OUTPUT_STATE "/trimmed"
#define REPLACED OUTPUT_STATE "/replaced"

/* `place` is one of those three. */
static char *path_of(const struct corpus *corpus, const char *place, const char *name)
{
    return alloc_format("%s/%s/%s", corpus->output->directory, place, name);
}

void corpus_free(struct corpus *corpus)
{
    array_each (entry, &corpus->entries) {
        free(entry->name);
        free(entry->data);
        free(entry->blocks);
    }
    array_free(&corpus->entries);
}

static void count_origin(struct corpus *corpus, const char *name)
{
    struct origin origin = origin_parse(name);
    corpus->imported += origin.kind == ORIGIN_IMPORT;
    corpus->found += origin.kind == ORIGIN_MUTANT && !origin.replaces;
}

static uint64_t key_of(const char *name)
{
    return XXH3_64bits(name, strlen(name));
}

/* By whole names, since afl-fuzz may have given the ids to other inputs meanwhile. */
static struct table list_keys(const struct corpus *corpus, const char *place)
{
    AUTO_FREE char *directory = path_of(corpus, place, "");
    name_list names = {0};
    listing_names(&names, directory, "id:");
    struct table keys = {0};
    array_each (name, &names)
        *table_slot(&keys, key_of(*name)) = true;
    listing_free_names(&names);
    return keys;
}

int corpus_list(struct corpus *corpus, input_list *files, const struct notes *notes,
                struct error *error)
{
    const char *queue = corpus->output->shelves[SHELF_QUEUE].directory;
    if (corpus->output->shelves[SHELF_QUEUE].next_id >
        corpus->output->shelves[SHELF_QUEUE].count + GAP_LIMIT)
        return error_set(error, -ERANGE,
                         "the ids in %s have a gap of over %d: pass it to -i and use a new -o",
                         queue, GAP_LIMIT);
    struct table replaced = list_keys(corpus, REPLACED), trimmed = list_keys(corpus, TRIMMED);
    name_list names = {0};
    listing_names(&names, queue, "id:");
    for (size_t i = 0; i < names.count; i++) {
        uint64_t id = output_id(names.items[i]), key = key_of(names.items[i]);
        count_origin(corpus, names.items[i]);
        if (table_get(&replaced, key))
            continue;
        AUTO_FREE char *path =
            path_of(corpus, table_get(&trimmed, key) ? TRIMMED : QUEUE, names.items[i]);
        struct error problem;
        if (id >= corpus->output->shelves[SHELF_QUEUE].next_id ||
            (i && id == output_id(names.items[i - 1])))
            notes_say(notes, "skipping %s: its id is taken or out of order; -i can add it", path);
        else if (listing_inputs(files, path, NULL, notes, &problem))
            notes_say(notes, "%s", problem.message);
    }
    listing_free_names(&names);
    table_free(&replaced);
    table_free(&trimmed);
    return 0;
}

/* Takes over `name`. */
static uint32_t add_entry(struct corpus *corpus, char *name, struct bytes input)
{
    uint32_t id = (uint32_t)output_id(name);
    while (corpus->entries.count <= id)
        array_push(&corpus->entries, (struct entry){0});
    struct entry *entry = &corpus->entries.items[id];
    *entry = (struct entry){name, input.size, .is_seed = origin_parse(name).kind == ORIGIN_SEED};
    if (corpus->cached_bytes + input.size <= CACHE_BYTES) {
        entry->data = alloc_copy(input.data, input.size);
        corpus->cached_bytes += input.size;
    }
    return id;
}

uint32_t corpus_adopt(struct corpus *corpus, const struct listed_input *file, struct bytes input)
{
    uint32_t id = add_entry(corpus, alloc_format("%s", file->name), input);
    AUTO_FREE char *trimmed = path_of(corpus, TRIMMED, file->name);
    corpus->entries.items[id].trimmed_copy = strcmp(trimmed, file->path) == 0;
    return id;
}

int corpus_save(struct corpus *corpus, const struct origin *origin, struct bytes input,
                uint32_t *id, struct error *error)
{
    AUTO_FREE char *description = origin_format(origin);
    char *name;
    int code = output_save(corpus->output, SHELF_QUEUE, description, input, &name, error);
    if (code)
        return code;
    count_origin(corpus, name);
    *id = add_entry(corpus, name, input);
    return 0;
}

static void make_room(struct corpus *corpus, size_t size)
{
    while (corpus->cached_bytes && corpus->cached_bytes + size > CACHE_BYTES) {
        struct entry *entry =
            &corpus->entries.items[corpus->eviction_hand++ % corpus->entries.count];
        corpus->cached_bytes -= entry->data ? entry->size : 0;
        free(entry->data);
        entry->data = NULL;
    }
}

int corpus_load(struct corpus *corpus, uint32_t id, struct bytes *content, struct error *error)
{
    struct entry *entry = &corpus->entries.items[id];
    if (!entry->data) {
        make_room(corpus, entry->size);
        AUTO_FREE char *path = path_of(corpus, entry->trimmed_copy ? TRIMMED : QUEUE, entry->name);
        char *data;
        int code = file_read(path, INPUT_LIMIT, &data, &entry->size, error);
        if (code)
            return code;
        entry->data = (uint8_t *)data;
        corpus->cached_bytes += entry->size;
    }
    *content = (struct bytes){entry->data, entry->size};
    return 0;
}

static int write_in(const struct corpus *corpus, const char *place, const char *name,
                    struct bytes content, struct error *error)
{
    AUTO_FREE char *directory = path_of(corpus, place, "");
    AUTO_FREE char *path = path_of(corpus, place, name);
    int code = access(directory, F_OK) ? file_make_directories(directory, error) : 0;
    return code ? code : file_write(path, content, error);
}

int corpus_trim(struct corpus *corpus, uint32_t id, struct bytes shorter, struct error *error)
{
    struct entry *entry = &corpus->entries.items[id];
    int code = write_in(corpus, entry->is_seed ? TRIMMED : QUEUE, entry->name, shorter, error);
    if (code)
        return code;
    free(entry->data);
    corpus->cached_bytes -= entry->size - shorter.size;
    entry->data = alloc_copy(shorter.data, shorter.size);
    entry->size = shorter.size;
    entry->trimmed_copy = entry->is_seed;
    return 0;
}

int corpus_retire(struct corpus *corpus, uint32_t id, struct error *error)
{
    struct entry *entry = &corpus->entries.items[id];
    free(entry->blocks);
    entry->blocks = NULL;
    return write_in(corpus, REPLACED, entry->name, (struct bytes){0}, error);
}
