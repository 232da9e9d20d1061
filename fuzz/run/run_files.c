#include "fuzz/run/run_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/file.h"

/* Returns how many bytes there were, up to the listed size, or -errno. */
static ssize_t read_into(uint8_t *buffer, const struct listed_input *file)
{
    AUTO_CLOSE int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    size_t done = 0;
    while (done < file->size) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer + done, file->size - done));
        if (got < 0)
            return -errno;
        if (got == 0)
            break;
        done += (size_t)got;
    }
    return (ssize_t)done;
}

/* Fill the batch from `files[*next]` on, noting each input's file. Returns how many it holds. */
static size_t fill(struct executor *executor, const struct listed_input *files, size_t count,
                   size_t *next, size_t *sources, const struct notes *notes)
{
    size_t filled = 0;
    executor_batch_clear(executor);
    for (; *next < count; ++*next) {
        const struct listed_input *file = &files[*next];
        if (file->size > INPUT_LIMIT) {
            if (filled) /* a batch that is cut short is filled again, and would repeat the note */
                break;
            notes_say(notes, "refusing %s: it is larger than the limit of %zu MiB for an input",
                      file->path, INPUT_LIMIT / MIB);
            continue;
        }
        uint8_t *buffer = executor_batch_buffer(executor, file->size);
        if (!buffer)
            break;
        ssize_t size = read_into(buffer, file);
        if (size < 0) {
            notes_say(notes, "skipping %s: %s", file->path, strerror((int)-size));
            continue;
        }
        executor_batch_add(executor, (size_t)size);
        sources[filled++] = *next;
    }
    return filled;
}

int run_files(struct executor *executor, const struct listed_input *files, size_t count,
              run_files_handler *handler, void *context, const struct notes *notes,
              struct error *error)
{
    size_t sources[EXECUTOR_BATCH_LIMIT];
    struct run_result results[EXECUTOR_BATCH_LIMIT];
    for (size_t next = 0; next < count;) {
        size_t filled = fill(executor, files, count, &next, sources, notes);
        int ran = filled ? executor_batch_run(executor, results, error) : 0;
        if (ran < 0)
            return ran;
        for (size_t i = 0; i < MIN((size_t)ran, filled); i++) {
            int code = handler(context, &files[sources[i]], executor_batch_input(executor, i),
                               &results[i], error);
            if (code)
                return code;
        }
        if ((size_t)ran < filled)
            next = sources[ran];
    }
    return 0;
}

struct bytes run_files_sample(const input_list *files)
{
    char *data;
    size_t size;
    array_each (file, files)
        if (file->size && file_read(file->path, INPUT_LIMIT, &data, &size, &(struct error){0}) == 0)
            return (struct bytes){(uint8_t *)data, size};
    data = alloc_format("sample\n");
    return (struct bytes){(uint8_t *)data, strlen(data)};
}
