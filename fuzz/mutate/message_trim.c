#include "fuzz/mutate/message_trim.h"

#include <string.h>

#include "forkserver/common/messages.h"
#include "util/alloc.h"
#include "util/clock.h"

/* An input, and the message of it that is being worked on. */
struct trimming {
    const struct trim_options *options;
    uint8_t *data;
    size_t size;
    size_t start, end; /* of that message, with its header */
};

static void choose(struct trimming *job, size_t index)
{
    struct bytes message = messages_get((struct bytes){job->data, job->size}, index);
    job->start = (size_t)(message.data - job->data) - MESSAGE_HEADER;
    job->end = job->start + MESSAGE_HEADER + message.size;
}

/* Write the input with `message` in place of the chosen one, or with NULL without that. */
static struct bytes compose(const struct trimming *job, const struct bytes *message, uint8_t *out)
{
    uint8_t *end = mempcpy(out, job->data, job->start);
    if (message)
        end = messages_put(end, *message);
    end = mempcpy(end, job->data + job->end, job->size - job->end);
    return (struct bytes){out, (size_t)(end - out)};
}

static void adopt(struct trimming *job, struct bytes input)
{
    size_t *mark = job->options->mark;
    if (*mark > job->start)
        *mark -= MIN(*mark - job->start, job->size - input.size);
    job->size = input.size;
    memcpy(job->data, input.data, input.size);
}

static int drop(struct trimming *job, uint8_t *scratch, struct error *error)
{
    const struct trim_options *options = job->options;
    struct bytes input = compose(job, NULL, scratch);
    if (input.size < MAX(options->min_size, 1))
        return 0;
    int first = options->test(options->context, &input, 1, error);
    if (first == 0)
        adopt(job, input);
    return MIN(first, 0);
}

static int test_messages(void *context, const struct bytes *messages, size_t count,
                         struct error *error)
{
    const struct trimming *job = context;
    AUTO_FREE uint8_t *scratch = alloc_resize(NULL, count, job->size);
    struct bytes inputs[TRIM_BATCH_LIMIT];
    for (size_t i = 0; i < count; i++)
        inputs[i] = compose(job, &messages[i], scratch + i * job->size);
    return job->options->test(job->options->context, inputs, count, error);
}

static int shorten(struct trimming *job, uint8_t *scratch, struct error *error)
{
    size_t size = job->end - job->start - MESSAGE_HEADER, others = job->size - size;
    AUTO_FREE uint8_t *content = alloc_copy(job->data + job->end - size, size);
    struct trim_options inner = *job->options;
    inner.min_size = MAX(inner.min_size - MIN(inner.min_size, others), 1);
    inner.batch_limit = MIN(inner.batch_limit, MIB / job->size + 1);
    inner.mark = &(size_t){0};
    inner.test = test_messages;
    inner.context = job;
    int code = trim_input(content, &size, &inner, error);
    adopt(job, compose(job, &(struct bytes){content, size}, scratch));
    return code;
}

int message_trim(uint8_t *data, size_t *size, const struct trim_options *options,
                 struct error *error)
{
    int (*const passes[])(struct trimming *, uint8_t *, struct error *) = {drop, shorten};
    struct trimming job = {options, data, *size};
    AUTO_FREE uint8_t *scratch = alloc_copy(data, *size);
    int code = 0;
    for (size_t pass = 0; pass < COUNT_OF(passes); pass++) {
        size_t left = messages_count((struct bytes){data, job.size});
        while (!code && left && clock_ns() < options->deadline_ns) {
            choose(&job, --left);
            code = passes[pass](&job, scratch, error);
        }
    }
    *size = job.size;
    return code;
}
