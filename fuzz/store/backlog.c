#include "fuzz/store/backlog.h"

#include <unistd.h>

#include "forkserver/common/outcome.h"
#include "util/alloc.h"
#include "util/file.h"

void backlog_list(const struct backlog *backlog, name_list *names)
{
    listing_names(names, backlog->output->shelves[backlog->shelf].directory, "id:");
}

int backlog_add(const struct backlog *backlog, struct bytes input, const struct origin *origin,
                char **name, struct error *error)
{
    AUTO_FREE char *description = origin_format(origin);
    return output_save(backlog->output, backlog->shelf, description, input, name, error);
}

struct bytes backlog_read(const struct backlog *backlog, const char *name)
{
    AUTO_FREE char *path = output_path(backlog->output, backlog->shelf, name);
    char *data = NULL;
    size_t size = 0;
    struct error problem;
    if (file_read(path, INPUT_LIMIT, &data, &size, &problem))
        notes_say(backlog->notes, "%s; resuming will try it again", problem.message);
    return (struct bytes){(uint8_t *)data, size};
}

void backlog_remove(const struct backlog *backlog, const char *name)
{
    AUTO_FREE char *path = output_path(backlog->output, backlog->shelf, name);
    if (unlink(path) == 0)
        backlog->output->shelves[backlog->shelf].count--;
}
