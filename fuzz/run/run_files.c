#include "fuzz/run/run_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "fuzz/run/chances.h"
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

static uint16_t startup_rank(const struct executor *executor, const struct listed_input *file)
{
    uint16_t own = chance_startup(chances_for_input(executor, file->chance));
    return (uint16_t)(own - chance_startup(executor_chance(executor)));
}

static int compare_startups(const void *left, const void *right, void *executor)
{
    const struct listed_input *a = *(const struct listed_input *const *)left;
    const struct listed_input *b = *(const struct listed_input *const *)right;
    int order = startup_rank(executor, a) - startup_rank(executor, b);
    return order ? order : (a > b) - (a < b);
}

const struct listed_input **run_files_order(struct executor *executor,
                                            const struct listed_input *files, size_t count)
{
    const struct listed_input **order = alloc_zeroed(count + 1, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = &files[i];
    qsort_r(order, count, sizeof *order, compare_startups, executor);
    return order;
}

/* Fill the batch from `files[*next]` on, as long as they have one chance value, and note each
 * input's file. Returns how many it holds. */
static size_t fill(struct executor *executor, const struct listed_input **files, size_t count,
                   size_t *next, size_t *sources, const struct notes *notes)
{
    size_t filled = 0;
    executor_batch_clear(executor);
    for (uint64_t chance = files[*next]->chance; *next < count && files[*next]->chance == chance;
         ++*next) {
        const struct listed_input *file = files[*next];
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
    AUTO_FREE const struct listed_input **order = run_files_order(executor, files, count);
    uint64_t present = executor_chance(executor);
    for (size_t next = 0; next < count;) {
        chances_replay(executor, order[next]->chance);
        size_t filled = fill(executor, order, count, &next, sources, notes);
        int ran = filled ? executor_batch_run(executor, results, error) : 0;
        if (ran < 0)
            return ran;
        for (size_t i = 0; i < MIN((size_t)ran, filled); i++) {
            int code = handler(context, order[sources[i]], executor_batch_input(executor, i),
                               &results[i], error);
            if (code)
                return code;
        }
        if ((size_t)ran < filled)
            next = sources[ran];
        executor_set_chance(executor, present);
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
