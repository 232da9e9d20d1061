#include "forkserver/last_words.h"

#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "forkserver/tracee.h"

#define LINE_LIMIT 3
#define KEPT_SIZE  (LAST_WORDS_SIZE - 4 * LINE_LIMIT) /* leaves room for what joins the lines */

static void append(struct last_words *words, pid_t tid, uint64_t address, size_t size)
{
    size_t taken = MIN(size, KEPT_SIZE);
    size_t kept = MIN(words->size, KEPT_SIZE - taken);
    memmove(words->text, words->text + words->size - kept, kept);
    words->size = kept;
    if (tracee_read(tid, address + size - taken, words->text + kept, taken))
        words->size += taken;
    words->text[words->size] = '\0';
}

void last_words_note(struct last_words *words, const struct tracee_stop *stop)
{
    const long *argument = stop->call.argument;
    pid_t tid = stop->tracee->tid;
    if ((int)argument[0] != STDOUT_FILENO && (int)argument[0] != STDERR_FILENO)
        return;
    if (stop->call.number == SYS_write)
        append(words, tid, (uint64_t)argument[1], (size_t)argument[2]);
    struct iovec part;
    for (long i = 0; stop->call.number == SYS_writev && i < MIN(argument[2], UIO_MAXIOV); i++)
        if (tracee_read(tid, (uint64_t)argument[1] + (size_t)i * sizeof part, &part, sizeof part))
            append(words, tid, (uint64_t)part.iov_base, part.iov_len);
}

void last_words_format(const struct last_words *words, char out[LAST_WORDS_SIZE])
{
    struct last_words copy = *words;
    for (size_t i = 0; i < copy.size; i++)
        if (!copy.text[i])
            copy.text[i] = ' ';
    const char *lines[LINE_LIMIT];
    size_t count = 0;
    for (char *rest = copy.text, *line; (line = strsep(&rest, "\r\n"));) {
        line += strspn(line, " \t");
        if (*line)
            lines[count++ % LINE_LIMIT] = line;
    }
    *out = '\0';
    for (size_t i = count - MIN(count, LINE_LIMIT); i < count; i++) {
        size_t used = strlen(out);
        snprintf(out + used, LAST_WORDS_SIZE - used, "%s%s", used ? " / " : "",
                 lines[i % LINE_LIMIT]);
    }
}
