/* corpus.h: the inputs in queue/, by id, with as many of them in memory as a fixed cache holds. */
#pragma once
#include "fuzz/store/origin.h"
#include "fuzz/store/output.h"

struct block_set; /* props/measure.h */

struct entry {
    char *name; /* of its file; NULL for an id that is not in use */
    size_t size;
    size_t focus;  /* where it first differs from its parent; 0 if that is not known */
    uint8_t *data; /* NULL unless cached */
    uint64_t checksum, ns;
    uint64_t slept_ns;
    uint64_t chance;          /* a value under which it takes the path of `checksum` */
    uint32_t failed_startup;  /* 0, or 1 + the last start-up part that gave no such value */
    struct block_set *blocks; /* owned */
    uint32_t comparisons;     /* how often the referee has chosen it */
    uint8_t exit_code;
    bool differs; /* from its plain run */
    bool is_seed;
    bool awaits_visit; /* it has brought a new edge, and not been fuzzed since */
    bool varies;       /* its runs differ from each other */
    bool trimmed_copy; /* its content is that of .state/trimmed/NAME */
};

/* Set `output`, which is borrowed, and leave the rest zero. */
struct corpus {
    struct output *output;
    ARRAY(struct entry) entries;
    size_t cached_bytes, eviction_hand;
    uint64_t found, imported; /* how many of the files came from fuzzing, and from other fuzzers */
};

void corpus_free(struct corpus *corpus);

/* List the files that an earlier session left to be fuzzed: all but the replaced ones. */
int corpus_list(struct corpus *corpus, input_list *files, const struct notes *notes,
                struct error *error);

/* Make an entry for a listed file, and return its id. */
uint32_t corpus_adopt(struct corpus *corpus, const struct listed_input *file, struct bytes input);

/* Save a new input and make its entry. */
int corpus_save(struct corpus *corpus, const struct origin *origin, struct bytes input,
                uint32_t *id, struct error *error);

/* The entry's content. This is the only call that takes anything out of the cache, so what it
 * gives, and the `data` of every entry, last until it is called again. */
int corpus_load(struct corpus *corpus, uint32_t id, struct bytes *content, struct error *error);

/* Put `shorter` in the place of the loaded entry's content. A seed's file stays as it came. */
int corpus_trim(struct corpus *corpus, uint32_t id, struct bytes shorter, struct error *error);

/* Record that the entry was replaced. Its file stays, since syncing needs ids without gaps. */
int corpus_retire(struct corpus *corpus, uint32_t id, struct error *error);
