#include "tools/options/entry_state.h"

#include <errno.h>
#include <unistd.h>

#include "forkserver/command.h"
#include "forkserver/function_route.h"
#include "fuzz/store/listing.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/file.h"

#define FILES_TRIED 16
#define KEPT_NAME   "reach_with"

static int try_file(struct target *target, const char *path, uint64_t timeout_ns,
                    struct error *error)
{
    target->reach_with = path;
    return function_route_try(&(struct snapshot_search){target, .timeout_ns = timeout_ns}, error);
}

/* Whether another input could make a difference. */
static bool ended_without(int code)
{
    return code == -ENODATA || code == -ENOENT;
}

/* Seeds come and go, but a campaign and its reports need the same state for good. */
static int keep_copy(struct entry_state *state, struct error *error)
{
    AUTO_FREE char *original = state->file;
    AUTO_FREE char *data = NULL;
    size_t size;
    state->file = alloc_format("%s/" KEPT_NAME, state->output);
    int code = file_read(original, INPUT_LIMIT, &data, &size, error);
    if (code || (code = file_make_directories(state->output, error)))
        return code;
    return file_write_durably(state->file, (struct bytes){(const uint8_t *)data, size}, error);
}

static int try_inputs(struct entry_state *state, struct target *target, uint64_t timeout_ns,
                      struct error *error)
{
    input_list files = {0};
    for (const char *const *path = state->inputs; path && *path; path++)
        listing_inputs(&files, *path, state->output, &(struct notes){0}, &(struct error){0});
    int code = -ENODATA;
    size_t count = MIN(files.count, FILES_TRIED);
    for (size_t i = 0; ended_without(code) && i < count; i++) {
        const struct listed_input *file = &files.items[i * files.count / count];
        if (file->size <= INPUT_LIMIT && !(code = try_file(target, file->path, timeout_ns, error)))
            state->file = alloc_format("%s", file->path);
    }
    listing_free_inputs(&files);
    return code;
}

static int search(struct entry_state *state, struct target *target, uint64_t timeout_ns,
                  struct error *error)
{
    AUTO_FREE char *kept = state->output ? alloc_format("%s/" KEPT_NAME, state->output) : NULL;
    if (kept && access(kept, R_OK) == 0 && !try_file(target, kept, timeout_ns, error)) {
        target->reach_with = state->file = alloc_format("%s", kept);
        return 0;
    }
    int code = try_file(target, NULL, timeout_ns, error);
    if (ended_without(code) && !(code = try_inputs(state, target, timeout_ns, error)) &&
        state->output && (code = keep_copy(state, error)))
        return code;
    target->reach_with = state->file;
    if (!ended_without(code) && code != -ETIMEDOUT)
        return code;
    if (!(code = try_file(target, REACH_NOTHING, timeout_ns, error)))
        say_note("%s did not call %s, so that is called in place of main(). If it needs what the "
                 "program sets up, give arguments with which the program calls it, or such an "
                 "input with --reach-with",
                 target->argv[0], target->entry);
    return code;
}

int entry_state_choose(struct entry_state *state, struct target *target, uint64_t timeout_ns,
                       struct error *error)
{
    if (!target->entry && target->reach_with)
        return error_set(error, -EINVAL, "--reach-with needs --entry, which names the function");
    AUTO_FREE char *path = NULL;
    enum program_kind kind;
    int code = command_examine(target, &path, &kind, error);
    /* Whoever starts any other target says what is wrong with it. */
    if (!target->entry && (code || kind != PROGRAM_LIBRARY))
        return 0;
    if (code)
        return code;
    if (target->reach_with || kind == PROGRAM_LIBRARY)
        return try_file(target, target->reach_with, timeout_ns, error);
    return search(state, target, timeout_ns, error);
}
