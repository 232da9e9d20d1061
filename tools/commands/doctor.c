/* doctor.c: what this machine offers, and whether each tracer works on it. */
#include <string.h>
#include <sys/stat.h>

#include "forkserver/sandbox/sandbox.h"
#include "fuzz/run/cpu.h"
#include "fuzz/run/run_files.h"
#include "fuzz/run/tracer_check.h"
#include "pt/pt.h"
#include "tools/commands/commands.h"
#include "tools/commands/machine.h"
#include "tools/runner/runner.h"
#include "tools/runner/stop.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/file.h"
#include "util/text.h"

#define TIMING_NS (200 * NS_PER_MS)

/* Every system has a shell, and with -n it only parses. */
static const char *const default_target[] = {"/bin/sh", "-n", "@@", NULL};
static const char default_input[] = "for word in a 'b c' \"$d\"; do\n"
                                    "    case $word in a) n=$((n + 1)) ;; *) cat <x | wc ;; esac\n"
                                    "done\n";

static json_t *json_printable(const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    return json_string(printable);
}

static json_t *confinement(void)
{
    static const char *const names[] = {[CONFINEMENT_NONE] = "none",
                                        [CONFINEMENT_NAMESPACES] = "namespaces",
                                        [CONFINEMENT_LANDLOCK] = "landlock"};
    enum confinement kind;
    struct error error;
    sandbox_probe(&kind, &error);
    json_t *section = json_pack("{ss}", "kind", names[kind]);
    if (kind != CONFINEMENT_NAMESPACES)
        json_object_set_new(section, "problem", json_printable(error.message));
    return section;
}

static int time_runs(struct executor *executor, struct bytes sample, json_t *section,
                     struct error *error)
{
    uint64_t run_ns;
    int status = race_pace(executor, &sample, 1, TIMING_NS, &run_ns, error);
    if (status < 0)
        return status;
    const char *fork_reason = executor_status(executor).fork_reason;
    json_object_update_new(section, json_pack("{sI so}", "runs_per_second",
                                              (json_int_t)(NS_PER_SECOND / run_ns), "reset",
                                              json_printable(fork_reason ?: "in place")));
    return 0;
}

static int compare_with_soft(const struct tracing *tracing, const struct executor_options *options,
                             json_t *section, struct error *error)
{
    struct agreement agreement = {0};
    int status = tracer_check(tracing->executor, tracing->pt, options, &agreement, error);
    struct pt_stats stats = pt_stats(tracing->pt);
    const struct {
        const char *key;
        uint64_t value;
    } figures[] = {
        {"edges_under_soft", agreement.edges},
        {"edges_found", agreement.found},
        {"edges_varying", agreement.varying},
        {"edges_differing", agreement.differing},
        {"trace_bytes", stats.bytes},
        {"buffer_kb", stats.buffer_size / KIB},
        {"filters_in_force", stats.filters},
        {"runs_overflowed", stats.overflowed},
        {"runs_truncated", stats.truncated},
        {"runs_undecodable", stats.undecodable},
        {"runs_empty", stats.empty},
        {"runs_unreadable", stats.unreadable},
        {"runs_by_libipt", stats.by_libipt},
        {"runs_rewritable", stats.rewritable},
        {"runs", stats.runs},
    };
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        json_object_set_new(section, figures[i].key, json_integer((json_int_t)figures[i].value));
    json_object_set_new(section, "ring_wrapped", json_boolean(stats.wrapped_reads));
    return status;
}

/* Add a section on one tracer to `report`, and return whether it works. */
static bool try_tracer(json_t *report, const char *key, enum tracer_choice choice,
                       const struct executor_options *options)
{
    json_t *section = json_pack("{sb}", "works", true);
    struct tracing tracing;
    struct error error;
    int status = tracing_open_unchecked(&tracing, choice, options, &error);
    if (status == 0 && tracing.pt)
        status = compare_with_soft(&tracing, options, section, &error);
    /* The emulator's speed says nothing about hardware. */
    if (status == 0 && choice != TRACER_PT_EMULATED)
        status = time_runs(tracing.executor, options->sample, section, &error);
    tracing_close(&tracing);
    if (status < 0)
        json_object_update_new(section, json_pack("{sb so}", "works", false, "problem",
                                                  json_printable(error.message)));
    json_object_set_new(report, key, section);
    return status == 0;
}

/* What `--tracer auto` would take where both tracers work. */
static void add_verdict(json_t *result, const struct executor_options *options,
                        const input_list *seeds)
{
    struct race race;
    struct error error;
    int status = tracing_race(&race, options, seeds, false, &error);
    struct race_verdict verdict = status ? (struct race_verdict){0} : race_judge(&race, false);
    json_object_update_new(result,
                           json_pack("{ss so}", "tracer", verdict.takes_pt ? "pt" : "soft", "why",
                                     json_printable(status ? error.message : verdict.reason)));
}

static void print_value(const char *key, const json_t *value)
{
    printf("  %-24s", key);
    if (json_is_boolean(value))
        puts(json_is_true(value) ? "yes" : "no");
    else if (json_is_integer(value))
        printf("%" JSON_INTEGER_FORMAT "\n", json_integer_value(value));
    else
        puts(json_string_value(value));
}

static void print_text(json_t *report)
{
    const char *heading, *key;
    json_t *section, *value;
    json_object_foreach (report, heading, section) {
        puts(heading);
        json_object_foreach (section, key, value)
            print_value(key, value);
    }
}

static int examine(const struct target_options *target, struct bytes sample,
                   const input_list *seeds, bool json)
{
    json_t *report = machine_facts();
    json_object_set_new(report, "confinement", confinement());
    struct executor_options options = {.target = &target->target,
                                       .program = program_create(target->modules.items),
                                       .reset = target->reset,
                                       .sample = sample,
                                       .timeout_ns = target->timeout_ns,
                                       .stop = stop_on_signals(),
                                       .chance = runner_chance(target->chance)};
    AUTO_CLOSE int claim = -1;
    cpu_bind(CPU_ANY, &claim, &(struct error){0}); /* without it, only the timings suffer */
    bool soft = try_tracer(report, "tracer_soft", TRACER_SOFT, &options);
    bool pt = try_tracer(report, "tracer_pt", TRACER_PT, &options);
    try_tracer(report, "tracer_pt_emulated", TRACER_PT_EMULATED, &options);

    AUTO_FREE char *command = text_shell_command(target->target.argv);
    const char *chosen = pt ? "pt" : soft ? "soft" : "none";
    json_t *result = json_pack("{ss ss}", "target", command, "tracer", chosen);
    if (pt && soft)
        add_verdict(result, &options, seeds);
    json_object_set_new(report, "result", result);
    program_destroy(options.program);
    if (json && !*options.stop) {
        json_dumpf(report, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
        putchar('\n');
    } else if (!*options.stop) {
        print_text(report);
    }
    json_decref(report);
    return *options.stop || !(pt || soft);
}

static bool names_target(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "--") == 0)
            return true;
    return false;
}

static bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

int cmd_doctor(int argc, char **argv)
{
    bool json = false;
    const char *input = NULL;
    struct target_options target;
    const struct flag flags[] = {
        {'i', "input", "PATH", "an input or a folder of seeds, for the trial runs", flag_one_input,
         &input},
        {0, "json", NULL, "print JSON", flag_switch, &json},
        {0},
    };
    const struct usage usage = {
        .command = "doctor",
        .synopsis = "[options] [-- TARGET [ARGUMENT...]]",
        .about = "Reports what this machine offers, tries each tracer on TARGET or on the shell,\n"
                 "and gives the cure for each problem. Exits with 1 if no tracer works.",
        .groups = {{"Options", flags}, target_options_group(&target)},
        .takes_target = names_target(argc, argv),
    };
    const char *const *command = options_parse(&usage, argc, argv).target;

    struct error error;
    AUTO_FREE char *content = NULL;
    size_t size = strlen(default_input);
    int status = target_options_finish(&target, command ? command : default_target, &error);
    input_list seeds = {0};
    if (status == 0 && input && is_directory(input)) {
        status = listing_inputs(&seeds, input, NULL, &(struct notes){0}, &error);
        struct bytes first = run_files_sample(&seeds);
        content = (char *)first.data;
        size = first.size;
    } else if (status == 0 && input) {
        status = file_read(input, INPUT_LIMIT, &content, &size, &error);
        target.chance = target_options_chance(&target, input);
    }
    struct bytes sample = {(const uint8_t *)(content ? content : default_input), size};
    int code = status < 0 ? say_error(&error) : examine(&target, sample, &seeds, json);
    listing_free_inputs(&seeds);
    target_options_free(&target);
    return code;
}
