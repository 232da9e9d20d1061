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
    struct rig *rig;
    const struct notes *notes;

    const struct mode *better; /* NULL until one is found */
    ARRAY(struct witness) witnesses;
    size_t matches;       /* inputs whose runs were alike */
    bool ignores_numbers; /* no mode gets those right, as when a program prints its memory use */
};

/* Forget the inputs so far, and free them. */
void panel_clear(struct panel *panel);

/* Compare one more input. A run may take `timeout_ns`. Returns 1 if the input strays (strays.h): it
 * is then the only witness, and the rig has to be opened anew in the mode `better`. */
int panel_hear(struct panel *panel, struct bytes input, uint64_t timeout_ns,
               struct comparison *comparison, struct error *error);

/* Look for the fastest mode in which the witnesses match. If there is one, say so, make it
 * `better`, and return 1. */
int panel_find_mode(struct panel *panel, struct error *error);

/* Before the first real run: hear some of `files`, or the executor's sample if there are none, and
 * move the rig if one strays or most differ. Returns 1 after the second kind of move, and -EPROTO
 * if none matches in any mode. */
int panel_check_start(struct panel *panel, const input_list *files, struct error *error);
