/* last_words.h: the end of what a target under ptrace has printed, to say why it stopped. */
#pragma once
#include "forkserver/tracees.h"

#define LAST_WORDS_SIZE 400

/* Starts zeroed. */
struct last_words {
    char text[LAST_WORDS_SIZE];
    size_t size;
};

/* Take note if the call of this stop writes to standard output or error. */
void last_words_note(struct last_words *words, const struct tracee_stop *stop);

/* The last few lines that are not blank, joined by " / ". Empty if it has printed nothing. */
void last_words_format(const struct last_words *words, char out[LAST_WORDS_SIZE]);
