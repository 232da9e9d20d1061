/* panel.h: a few inputs that have been compared, and the search for a mode that suits them. */
#pragma once
#include "fuzz/referee/comparison.h"
#include "fuzz/referee/rig.h"
#include "fuzz/store/listing.h"

/* An input whose runs differ. */
struct witness {
    struct bytes input; /* owned */
    struct comparison comparison;
};

/* Set the fields above the gap, which are borrowed, and leave the rest zero. */
struct panel {
    const struct rig *rig;
    const struct notes *notes;

    const struct mode *better; /* NULL until one is found */
    ARRAY(struct witness) witnesses;
    size_t matches;       /* inputs whose runs were alike */
    bool ignores_numbers; /* no mode gets those right, as when a program prints its memory use */
};

/* Forget the inputs so far, and free them. */
void panel_clear(struct panel *panel);

/* Compare one more input. A run may take `timeout_ns`. */
int panel_hear(struct panel *panel, struct bytes input, uint64_t timeout_ns,
               struct comparison *comparison, struct error *error);

/* Look for the fastest mode in which the witnesses match. If there is one, say so, make it
 * `better`, and return 1. One that covers only a wrapper is taken only as a `last_resort`. */
int panel_find_mode(struct panel *panel, bool last_resort, struct error *error);

/* Before the first real run: hear some of `files`, or the executor's sample if there are none, and
 * find a mode if most differ. Returns 1 as above, and -EPROTO if none matches in any mode. */
int panel_check_start(struct panel *panel, const input_list *files, struct error *error);
