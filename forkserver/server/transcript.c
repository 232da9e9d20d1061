#include "forkserver/server/transcript.h"

#include <string.h>

#include "util/alloc.h"

#define KEPT_LIMIT (2 * KIB)

void transcript_add(struct transcript *transcript, bool is_clients, struct bytes said)
{
    size_t count = transcript->turns.count;
    if (is_clients || !count || transcript->turns.items[count - 1].is_clients)
        array_push(&transcript->turns, (struct turn){is_clients});
    struct turn *turn = &transcript->turns.items[transcript->turns.count - 1];
    size_t kept = MIN(said.size, KEPT_LIMIT - turn->kept);
    turn->data = alloc_resize(turn->data, turn->kept + kept + 1, 1);
    memcpy(turn->data + turn->kept, said.data, kept);
    turn->kept += kept;
    turn->size += said.size;
}

void transcript_free(struct transcript *transcript)
{
    array_each (turn, &transcript->turns)
        free(turn->data);
    array_free(&transcript->turns);
}
