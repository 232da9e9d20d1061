#include "fuzz/monitor/learning.h"

#include "fuzz/store/output.h"
#include "util/alloc.h"
#include "util/file.h"

static char *state_path(const char *directory, const char *name)
{
    return alloc_format("%s/" OUTPUT_STATE "/%s", directory, name);
}

int learning_save(const char *directory, const struct sched *sched, const struct mopt *mopt,
                  struct error *error)
{
    AUTO_FREE char *state = state_path(directory, "");
    AUTO_FREE char *sched_path = state_path(directory, "scheduler");
    AUTO_FREE char *mopt_path = state_path(directory, "mutator");
    size_t size;
    AUTO_FREE uint8_t *learning = sched_export(sched, &size);
    int code = file_make_directories(state, error);
    if (!code)
        code = file_write(sched_path, (struct bytes){learning, size}, error);
    return code ? code : file_write(mopt_path, mopt_export(mopt), error);
}

/* The data is NULL if there is no such file. The caller frees it. */
static struct bytes read_state(const char *directory, const char *name)
{
    AUTO_FREE char *path = state_path(directory, name);
    char *data = NULL;
    size_t size = 0;
    file_read(path, GIB, &data, &size, &(struct error){0});
    return (struct bytes){(uint8_t *)data, size};
}

static void note_damage(const struct notes *notes, const char *owner)
{
    notes_say(notes, "the %s's saved state is damaged or from another version, so it learns again",
              owner);
}

void learning_restore(const char *directory, struct sched *sched, struct mopt *mopt,
                      const struct notes *notes)
{
    struct bytes scheduler = read_state(directory, "scheduler");
    struct bytes mutator = read_state(directory, "mutator");
    if (scheduler.data && !sched_restore(sched, scheduler))
        note_damage(notes, "scheduler");
    if (mutator.data && !mopt_restore(mopt, mutator))
        note_damage(notes, "mutator");
    free((void *)scheduler.data);
    free((void *)mutator.data);
}
