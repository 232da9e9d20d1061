#include "tools/summary/overview.h"

#include <stdio.h>
#include <sys/stat.h>

#include "fuzz/crash/report_fields.h"
#include "tools/summary/totals.h"
#include "tools/text/format.h"
#include "util/alloc.h"
#include "util/text.h"

/* An afl-fuzz beside our instances runs another build of the target. */
static char *read_command(const struct overview *overview)
{
    array_each (instance, &overview->instances) {
        AUTO_FREE struct instance_target *target = instance_read_target(instance->directory);
        if (target && totals_comparable(&overview->totals, &instance->stats))
            return text_shell_command(target->argv);
    }
    return alloc_zeroed(1, 1);
}

int overview_read(struct overview *overview, const char *directory, struct error *error)
{
    int code = instances_read(&overview->instances, directory, error);
    if (code)
        return code;
    ARRAY(struct stats) all = {0};
    array_each (instance, &overview->instances) {
        array_push(&all, instance->stats);
        overview->running += instance->stats.running;
        bug_list_load(&overview->bugs, instance->directory, BUG_FOLDER);
        bug_list_load(&overview->runaways, instance->directory, RUNAWAY_FOLDER);
    }
    bug_list_take_fixed(&overview->bugs, &overview->fixed);
    overview->totals = totals_of(all.items, all.count);
    overview->totals.unique_bugs = overview->bugs.count;
    overview->command = read_command(overview);
    array_free(&all);
    return 0;
}

void overview_free(struct overview *overview)
{
    instances_free(&overview->instances);
    bug_list_free(&overview->bugs);
    bug_list_free(&overview->fixed);
    bug_list_free(&overview->runaways);
    free(overview->command);
}

const char *overview_state(const struct stats *stats)
{
    return stats->running ? "running" : "stopped";
}

char *overview_bug_title(const struct bug *bug)
{
    AUTO_FREE char *title = alloc_format("%s in %s", bug->kind, bug->place);
    return text_printable(title);
}

static void print_details(const struct bug *bug)
{
    AUTO_FREE char *path = alloc_format("%s/report.txt", bug->directory);
    AUTO_FREE char *report = text_shell_word(path);
    printf("  report     %s\n", report);
    if (bug->fixed)
        return;
    AUTO_FREE char *command = text_printable(bug->command);
    AUTO_FREE char *now = text_printable(crash_report_string(bug->report, "now"));
    printf("  reproduce  %s\n", command);
    if (*now)
        printf("  now        %s\n", now);
}

static void print_fixed(const bug_list *bugs)
{
    array_each (bug, bugs) {
        if (!bug->fixed)
            continue;
        AUTO_FREE char *title = overview_bug_title(bug);
        printf("\nFixed: %s\n", title);
        print_details(bug);
    }
}

/* Whether the file in which the bug lies has been written after `then`. */
static bool is_rebuilt(const struct bug *bug, uint64_t then)
{
    struct stat status;
    const char *module = crash_report_string(report_place_frame(bug->report), "module");
    return then && stat(module, &status) == 0 && (uint64_t)status.st_mtime > then;
}

static void print_rebuild_hint(const struct overview *overview)
{
    uint64_t started = 0;
    array_each (instance, &overview->instances)
        started = MAX(started, instance->stats.start_time);
    array_each (bug, &overview->bugs)
        if (is_rebuilt(bug, started)) {
            puts("\nThe target has been rebuilt. Resuming the campaign marks the bugs that are "
                 "fixed.");
            return;
        }
}

void overview_print_bugs(const struct overview *overview)
{
    for (size_t i = 0; i < overview->bugs.count; i++) {
        const struct bug *bug = &overview->bugs.items[i];
        AUTO_FREE char *title = overview_bug_title(bug);
        printf("\nBug %zu: %s (%s%s)\n", i + 1, title, format_plural(bug->crashes, "hit").text,
               bug->reopened ? "; it has come back" : "");
        print_details(bug);
    }
    array_each (cause, &overview->runaways) {
        if (cause->fixed)
            continue;
        AUTO_FREE char *title = overview_bug_title(cause);
        printf("\nRunaway: %s\n", title);
        print_details(cause);
    }
    print_fixed(&overview->fixed);
    print_fixed(&overview->runaways);
    print_rebuild_hint(overview);
}
