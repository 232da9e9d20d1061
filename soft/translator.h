/* translator.h: the translator's answers to the runtime's requests. */
#pragma once
#include "soft/translation.h"

/* Translations are kept if the new snapshot has its code where the last had. */
void translator_attach(struct translator *translator, const struct snapshot *snapshot);
void translator_free(struct translator *translator);

/* Answer a request, of which `request` is our own copy. Returns 0 or TRACER_REPEAT. */
int translator_serve(struct translator *translator, const struct soft_request *request,
                     struct soft_answer *answer);
