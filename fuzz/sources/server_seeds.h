/* server_seeds.h: the sessions that a server's campaign tries besides the user's files themselves.
 */
#pragma once
#include "forkserver/target.h"
#include "fuzz/sources/builtin_seeds.h"
#include "fuzz/store/listing.h"

typedef ARRAY(struct builtin_seed) server_seeds;

/* The further connections in each capture among `files`, and the other ways to split each raw
 * request. Their names are borrowed from `files`. */
void server_seeds_add_readings(server_seeds *seeds, const struct target *target,
                               const input_list *files, const struct notes *notes);

/* How conversations begin in common protocols, for a campaign without seeds. */
void server_seeds_add_openings(server_seeds *seeds);

void server_seeds_free(server_seeds *seeds);
