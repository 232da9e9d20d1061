#include "fuzz/sources/starting_inputs.h"

#include <errno.h>

int starting_inputs_add_queue(struct starting_inputs *inputs, struct corpus *corpus,
                              bool must_resume, const struct notes *notes, struct error *error)
{
    int code = corpus_list(corpus, &inputs->queue, notes, error);
    if (code || inputs->queue.count || !must_resume)
        return code;
    return error_set(error, -ENOENT,
                     "-i - resumes a campaign, but %s has no queue: check -o, or leave out -i -",
                     corpus->output->directory);
}

int starting_inputs_add_seeds(struct starting_inputs *inputs, const char *const *paths,
                              const char *root, const struct notes *notes, struct error *error)
{
    for (const char *const *path = paths; path && *path; path++) {
        int code = listing_inputs(&inputs->seeds, *path, root, notes, error);
        if (code && inputs->queue.count)
            notes_say(notes, "%s; resuming without it", error->message);
        else if (code)
            return error_set(error, code,
                             "%s. Give -i a directory of sample inputs, or leave it out to start "
                             "from built-in seeds",
                             error->message);
    }
    return 0;
}

void starting_inputs_free(struct starting_inputs *inputs)
{
    listing_free_inputs(&inputs->queue);
    listing_free_inputs(&inputs->seeds);
}
