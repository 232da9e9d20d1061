/* transcript.h: what a server and its client have said to each other in a plain run. */
#pragma once
#include "util/array.h"

/* A zeroed one is empty. */
struct transcript {
    ARRAY(struct turn {
        bool is_clients;
        size_t size; /* of all that was said */
        size_t kept;
        uint8_t *data; /* its start */
    })
    turns;
};

/* What the server says in a row is one turn. */
void transcript_add(struct transcript *transcript, bool is_clients, struct bytes said);
void transcript_free(struct transcript *transcript);
