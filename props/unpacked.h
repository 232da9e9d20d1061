/* unpacked.h: makes modules of the code that a packed program has unpacked into memory.
 *
 * Such a module is named after the packed file: NAME.unpacked if its ELF headers are in memory, and
 * its addresses are then those of the file that was packed; else NAME.code. */
#pragma once
#include <sys/types.h>

#include "props/layout.h"
#include "util/table.h"

/* Give modules to the unpacked code in `layout`, which is that of the stopped process `pid`. The
 * mapping that starts at `agent` is left alone. */
void unpacked_attach(struct layout *layout, struct program *program, pid_t pid, uint64_t agent);

/* Follows the processes that descend from a snapshot. Set the first three, and leave the rest zero.
 */
struct unpacked {
    struct program *program;
    const struct layout *snapshot; /* after unpacked_attach() */
    pid_t pid;                     /* of the snapshot process */

    struct table seen; /* by a hash of a mapping and its surroundings: an index, plus one */
    ARRAY(struct unpacked_place {
        struct module *module; /* or NULL */
        uint64_t bias;
    })
    places;
};

/* Give modules to the unpacked code in `layout`, which a process has reported that now waits for an
 * answer. That is what the snapshot had, what has ELF headers, and what another program has
 * unpacked. Other code may have been generated from the input. */
void unpacked_follow(struct unpacked *unpacked, struct layout *layout);
void unpacked_free(struct unpacked *unpacked);
