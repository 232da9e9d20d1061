#include "fuzz/store/stats.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "fuzz/store/output_lock.h"
#include "util/alloc.h"
#include "util/file.h"
#include "util/text.h"
#include "util/text_file.h"

#define FILE_LIMIT GIB
/* An instance on another machine counts as running for this many seconds after its last update. */
#define REMOTE_PATIENCE 60

enum field_type {
    FIELD_COUNTS, /* one uint64_t, or an array of them */
    FIELD_REAL,
    FIELD_PERCENT,
    FIELD_TEXT,
};

#define FIELD(name, type)                                                                          \
    {                                                                                              \
#name, FIELD_##type, offsetof(struct stats, name), sizeof((struct stats *)0)->name         \
    }

#define TIME(key, activity)                                                                        \
    {                                                                                              \
#key, FIELD_REAL, offsetof(struct stats, seconds[ACTIVITY_##activity])                     \
    }

/* afl-fuzz insists on the first two. */
static const struct field {
    const char *key;
    enum field_type type;
    size_t offset, size;
} fields[] = {
    FIELD(start_time, COUNTS),
    FIELD(last_update, COUNTS),
    FIELD(run_time, COUNTS),
    FIELD(fuzzer_pid, COUNTS),
    FIELD(cycles_done, COUNTS),
    FIELD(cycles_wo_finds, COUNTS),
    FIELD(execs_done, COUNTS),
    FIELD(execs_per_sec, REAL),
    FIELD(execs_ps_last_min, REAL),
    FIELD(corpus_count, COUNTS),
    FIELD(corpus_favored, COUNTS),
    FIELD(corpus_found, COUNTS),
    FIELD(corpus_imported, COUNTS),
    FIELD(max_depth, COUNTS),
    FIELD(cur_item, COUNTS),
    FIELD(pending_favs, COUNTS),
    FIELD(pending_total, COUNTS),
    FIELD(stability, PERCENT),
    FIELD(bitmap_cvg, PERCENT),
    FIELD(saved_crashes, COUNTS),
    FIELD(saved_hangs, COUNTS),
    FIELD(last_find, COUNTS),
    FIELD(last_crash, COUNTS),
    FIELD(last_hang, COUNTS),
    FIELD(exec_timeout, COUNTS),
    FIELD(edges_found, COUNTS),
    FIELD(total_edges, COUNTS),
    FIELD(afl_banner, TEXT),
    FIELD(format_version, COUNTS),
    FIELD(end_time, COUNTS),
    FIELD(host, TEXT),
    FIELD(tracer, TEXT),
    FIELD(reset, TEXT),
    FIELD(fork_reason, TEXT),
    FIELD(mode, TEXT),
    FIELD(last_words, TEXT),
    FIELD(pt_losses, COUNTS),
    FIELD(pt_empty, COUNTS),
    FIELD(pt_unreadable, COUNTS),
    FIELD(pt_by_libipt, COUNTS),
    FIELD(execs_ps_now, REAL),
    FIELD(work_timeout_us, COUNTS),
    FIELD(total_timeouts, COUNTS),
    FIELD(timeout_share, REAL),
    FIELD(unique_bugs, COUNTS),
    FIELD(total_crashes, COUNTS),
    FIELD(unconfirmed_crashes, COUNTS),
    FIELD(saved_limits, COUNTS),
    FIELD(total_limits, COUNTS),
    FIELD(slime_stage, TEXT),
    FIELD(slime_iterations, COUNTS),
    FIELD(slime_pulls, COUNTS),
    FIELD(slime_replacements, COUNTS),
    FIELD(slime_queue, COUNTS),
    FIELD(slime_top, COUNTS),
    FIELD(slime_queue_pulls, COUNTS),
    FIELD(slime_queue_finds, COUNTS),
    FIELD(slime_queue_execs, COUNTS),
    FIELD(solver_execs, COUNTS),
    FIELD(solver_finds, COUNTS),
    FIELD(heap_checks, COUNTS),
    FIELD(heap_check_waiting, COUNTS),
    FIELD(fill_check_waiting, COUNTS),
    FIELD(heap_check_share, PERCENT),
    FIELD(suspect_inputs, COUNTS),
    FIELD(cleared_inputs, COUNTS),
    FIELD(compared_inputs, COUNTS),
    FIELD(differing_inputs, COUNTS),
    FIELD(plain_seed_runs, COUNTS),
    FIELD(plain_hang_runs, COUNTS),
    TIME(fuzz_time, FUZZING),
    TIME(calibration_time, CALIBRATION),
    TIME(trim_time, TRIMMING),
    TIME(cmplog_time, SOLVING),
    TIME(timeout_time, TIMEOUTS),
    TIME(crash_time, CRASHES),
    TIME(heap_check_time, HEAP_CHECK),
    TIME(reset_check_time, RESET_CHECK),
    TIME(referee_time, REFEREE),
    TIME(replace_time, REPLACING),
    TIME(sync_time, SYNCING),
    TIME(stats_time, STATS),
};

/* AFL++'s scripts run this file as shell code, with each value in double quotes, and afl-plot
 * puts the banner into HTML. */
static void print_text(FILE *out, const char *text)
{
    AUTO_FREE char *shown = text_printable(text);
    for (const char *at = shown; *at; at++)
        fputc(strchr("\"$\\`<>&", *at) ? '_' : *at, out);
}

static void print_field(FILE *out, const struct field *field, const void *value)
{
    fprintf(out, "%-17s : ", field->key);
    if (field->type == FIELD_TEXT)
        print_text(out, value);
    else if (field->type != FIELD_COUNTS)
        fprintf(out, "%.2f%s", *(const double *)value, field->type == FIELD_PERCENT ? "%" : "");
    else
        for (size_t i = 0; i < field->size / sizeof(uint64_t); i++)
            fprintf(out, "%s%" PRIu64, i ? " " : "", ((const uint64_t *)value)[i]);
    fputc('\n', out);
}

int stats_write(const struct stats *stats, const char *directory, const char *command_line,
                struct error *error)
{
    struct text_file file;
    FILE *out = text_file_open(&file);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        print_field(out, &fields[i], (const char *)stats + fields[i].offset);
    fputs("afl_version       : slime-pt-" SLIME_VERSION "\n"
          "target_mode       : binary\n"
          "command_line      : ",
          out);
    print_text(out, command_line);
    fputc('\n', out);
    return text_file_save(&file, directory, "fuzzer_stats", error);
}

static void parse_field(const struct field *field, void *value, char *text)
{
    if (field->type == FIELD_TEXT)
        snprintf(value, field->size, "%s", text);
    else if (field->type != FIELD_COUNTS)
        *(double *)value = MIN(MAX(strtod(text, NULL), 0), 1e15); /* NaN becomes 0 */
    else
        for (size_t i = 0; i < field->size / sizeof(uint64_t); i++)
            ((uint64_t *)value)[i] = strtoull(text, &text, 10);
}

static void parse_line(struct stats *stats, char *line)
{
    char *colon = strchr(line, ':');
    if (!colon)
        return;
    line[strcspn(line, " :")] = '\0';
    char *text = colon + 1 + strspn(colon + 1, " ");
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (strcmp(line, fields[i].key) == 0)
            parse_field(&fields[i], (char *)stats + fields[i].offset, text);
}

static bool is_running(const struct stats *stats, const char *directory)
{
    if (output_is_locked(directory))
        return true;
    /* Locks need not be visible from other machines. */
    char host[sizeof stats->host] = "";
    gethostname(host, sizeof host - 1);
    return *stats->host && strcmp(stats->host, host) != 0 && !stats->end_time &&
           (uint64_t)time(NULL) < stats->last_update + REMOTE_PATIENCE;
}

int stats_read(struct stats *stats, const char *directory, struct error *error)
{
    AUTO_FREE char *path = alloc_format("%s/fuzzer_stats", directory);
    AUTO_FREE char *text = NULL;
    int code = file_read(path, FILE_LIMIT, &text, NULL, error);
    if (code)
        return code;
    *stats = (struct stats){0};
    for (char *rest = text; rest;)
        parse_line(stats, strsep(&rest, "\r\n"));
    AUTO_FREE char *real = realpath(directory, NULL);
    snprintf(stats->name, sizeof stats->name, "%s", basename(real ? real : directory));
    stats->running = is_running(stats, directory);
    if (stats->format_version > OUTPUT_FORMAT_VERSION)
        return error_set(error, -EPROTO,
                         "%s has format version %lu, and this slime-pt knows only up to %d: "
                         "use the newer slime-pt that wrote it",
                         directory, stats->format_version, OUTPUT_FORMAT_VERSION);
    return 0;
}

int stats_append_plot(const struct stats *stats, const char *directory, struct error *error)
{
    static const char header[] = "# relative_time, cycles_done, cur_item, corpus_count, "
                                 "pending_total, pending_favs, map_size, saved_crashes, "
                                 "saved_hangs, max_depth, execs_per_sec, total_execs, "
                                 "edges_found\n";
    AUTO_FREE char *path = alloc_format("%s/plot_data", directory);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    struct stat before;
    if (fd < 0 || fstat(fd, &before))
        return error_system(error, "cannot write %s", path);
    AUTO_FREE char *row = alloc_format(
        "%s%lu, %lu, %lu, %lu, %lu, %lu, %.2f%%, %lu, %lu, %lu, %.2f, %lu, %lu\n",
        before.st_size ? "" : header, stats->run_time, stats->cycles_done, stats->cur_item,
        stats->corpus_count, stats->pending_total, stats->pending_favs, stats->bitmap_cvg,
        stats->saved_crashes, stats->saved_hangs, stats->max_depth, stats->execs_ps_now,
        stats->execs_done, stats->edges_found);
    if (file_write_all(fd, (struct bytes){(const uint8_t *)row, strlen(row)}) == 0)
        return 0;
    int code = error_system(error, "cannot write %s", path);
    /* Leave no half row. */
    return ftruncate(fd, before.st_size) ? -errno : code;
}

static void parse_row(plot_rows *rows, char *line)
{
    double column[13];
    for (size_t i = 0; i < COUNT_OF(column); i++) {
        char *start = line + strspn(line, "%, ");
        column[i] = strtod(start, &line);
        if (line == start || !(column[i] >= 0 && column[i] < 1e18))
            return;
    }
    array_push(rows, (struct plot_row){
                         .run_time = (uint64_t)column[0],
                         .corpus_count = (uint64_t)column[3],
                         .saved_crashes = (uint64_t)column[7],
                         .saved_hangs = (uint64_t)column[8],
                         .execs_per_sec = column[10],
                         .execs_done = (uint64_t)column[11],
                         .edges_found = (uint64_t)column[12],
                     });
}

void stats_read_plot(plot_rows *rows, const char *directory)
{
    AUTO_FREE char *path = alloc_format("%s/plot_data", directory);
    AUTO_FREE char *text = NULL;
    if (file_read(path, FILE_LIMIT, &text, NULL, &(struct error){0}))
        return;
    for (char *rest = text; rest;)
        parse_row(rows, strsep(&rest, "\n"));
}
