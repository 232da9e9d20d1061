#include "tools/jobs/fuzz_options.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "fuzz/run/cpu.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/text.h"

#define NAME_LIMIT 50 /* AFL++'s */
#define UNSET      UINT64_MAX

/* What is given on the command line but does not go straight into the campaign's options. */
struct choices {
    const char *main, *secondary;
    uint64_t jobs, cpu;
    enum sched_profile profile;
    enum sched_select select;
    bool no_replace, no_skip;
    double queue_ratio, discount; /* 0 if not given */
};

static int parse_name(const struct flag *flag, const char *text, struct error *error)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    if (text[strspn(text, allowed)] || strlen(text) > NAME_LIMIT || *text == '-')
        return error_set(error, -EINVAL, "expected a name of up to %d letters, digits, _ and -",
                         NAME_LIMIT);
    return flag_text(flag, text, error);
}

static int parse_seeds(const struct flag *flag, const char *text, struct error *error)
{
    struct fuzz_options *options = flag->value;
    if (strcmp(text, "-") != 0)
        return flag_list(&(struct flag){.value = &options->seeds}, text, error);
    options->campaign.must_resume = true;
    return 0;
}

static int parse_share(const struct flag *flag, const char *text, struct error *error)
{
    char *end;
    double share = *(double *)flag->value = strtod(text, &end);
    return !*end && share > 0 && share <= 1
               ? 0
               : error_set(error, -EINVAL, "expected a number above 0 and at most 1, such as 0.4");
}

static int parse_positive(const struct flag *flag, const char *text, struct error *error)
{
    if (flag_number(flag, text, error) || !*(uint64_t *)flag->value)
        return error_set(error, -EINVAL, "expected a whole number above 0");
    return 0;
}

static int parse_jobs(const struct flag *flag, const char *text, struct error *error)
{
    *(uint64_t *)flag->value = cpu_available();
    return strcmp(text, "auto") == 0 ? 0 : parse_positive(flag, text, error);
}

/* Leaves `*value` alone if the variable is not set. */
static int read_variable(const char *name, uint64_t unit, uint64_t *value, struct error *error)
{
    const char *text = getenv(name);
    if (!text || !*text)
        return 0;
    const char *rest = options_read_number(text, value);
    if (!rest || *rest || *value > UINT32_MAX || __builtin_mul_overflow(*value, unit, value))
        return error_set(error, -EINVAL, "%s is '%s': set it to a whole number", name, text);
    return 0;
}

static int read_variables(struct campaign_options *campaign, struct error *error)
{
    struct campaign_limits *limits = &campaign->limits;
    limits->first_crash |= options_variable_on("AFL_BENCH_UNTIL_CRASH");
    limits->first_visit = options_variable_on("AFL_BENCH_JUST_ONE");
    limits->exhausted = options_variable_on("AFL_EXIT_WHEN_DONE");
    campaign->no_sync = options_variable_on("AFL_NO_SYNC");
    campaign->final_sync = options_variable_on("AFL_FINAL_SYNC");
    campaign->no_trim = options_variable_on("AFL_DISABLE_TRIM");
    int code = read_variable("AFL_EXIT_ON_TIME", 1, &limits->seconds_without_find, error);
    if (!code)
        code = read_variable("AFL_HANG_TMOUT", NS_PER_MS, &campaign->hang_ns, error);
    if (!code)
        code = read_variable("AFL_SYNC_TIME", 60 * NS_PER_SECOND, &campaign->sync_ns, error);
    if (!code && campaign->min_size == UNSET)
        code = read_variable("AFL_INPUT_LEN_MIN", 1, &campaign->min_size, error);
    if (!code && campaign->max_size == UNSET)
        code = read_variable("AFL_INPUT_LEN_MAX", 1, &campaign->max_size, error);
    return code;
}

static void settle_sizes(const struct usage *usage, struct campaign_options *campaign)
{
    campaign->min_size = campaign->min_size == UNSET ? 1 : MAX(campaign->min_size, 1);
    if (campaign->max_size == UNSET)
        campaign->max_size = MAX(MIB, campaign->min_size);
    if (campaign->max_size > INPUT_LIMIT)
        options_fail(usage, "-g and -G can be at most %zu, the limit for an input", INPUT_LIMIT);
    if (campaign->min_size > campaign->max_size)
        options_fail(usage, "-G must be at least 1, and no less than -g");
}

static struct sched_settings sched_settings(const struct choices *choices)
{
    struct sched_settings settings = sched_settings_for(choices->profile);
    settings.select = choices->select;
    settings.replace &= !choices->no_replace;
    settings.skip_members &= !choices->no_skip;
    if (choices->queue_ratio > 0)
        settings.queue_ratio = choices->queue_ratio;
    if (choices->discount > 0)
        settings.discount = choices->discount;
    return settings;
}

/* Slurm starts the same command many times, and again after a requeue. So a name comes from the
 * task's place in its job, never from the job's id or the host. Returns whether it is the first. */
static bool name_by_task(const char *given, char *name, size_t size)
{
    uint64_t task = UNSET, tasks = 1, element = UNSET;
    struct error ignored;
    if (read_variable("SLURM_PROCID", 1, &task, &ignored) ||
        read_variable("SLURM_NTASKS", 1, &tasks, &ignored) ||
        read_variable("SLURM_ARRAY_TASK_ID", 1, &element, &ignored) || task == UNSET ||
        (given && (tasks == 1 || !getenv("SLURM_STEP_ID")))) {
        snprintf(name, size, "%s", given ? given : "default");
        return true;
    }
    if (element == UNSET)
        snprintf(name, size, "%s-%lu", given ? given : "task", task);
    else
        snprintf(name, size, "%s-%lu-%lu", given ? given : "task", element, task);
    return task == 0;
}

static void plan_jobs(struct fuzz_options *options, const struct choices *choices)
{
    uint64_t count = choices->jobs > 1 ? cpu_available() : 1;
    if (count < choices->jobs)
        say_note("-j %lu is more than the CPUs that this process may use, so it runs %lu",
                 choices->jobs, count);
    count = MIN(count, choices->jobs);

    char base[NAME_LIMIT + 8];
    bool first =
        name_by_task(choices->main ? choices->main : choices->secondary, base, sizeof base);
    array_reserve(&options->jobs, count);
    for (uint64_t i = 0; i < count; i++) {
        struct job *job = &options->jobs.items[options->jobs.count++];
        *job =
            (struct job){options->campaign, choices->cpu == CPU_ANY ? CPU_ANY : choices->cpu + i};
        if (i)
            snprintf(job->name, sizeof job->name, "%s-%hu", base, (unsigned short)(i + 1));
        else
            snprintf(job->name, sizeof job->name, "%s", base);
        struct campaign_options *campaign = &job->options;
        campaign->name = job->name;
        campaign->main = choices->main && first && !i;
        campaign->foreign = i ? NULL : campaign->foreign;
        campaign->must_resume &= !i;
        /* Instances with one -s must not all make the same mutants. */
        for (const char *letter = job->name; *letter; letter++)
            campaign->random_seed = campaign->random_seed * 31 + (uint8_t)*letter;
        if (campaign->limits.executions)
            campaign->limits.executions = (campaign->limits.executions - 1) / count + 1;
    }
}

static const char *root_of(const struct campaign_options *campaign)
{
    return campaign->root ? campaign->root : DEFAULT_OUTPUT;
}

/* What the user has said counts for more. */
static void follow_harness(struct fuzz_options *options)
{
    struct campaign_options *campaign = &options->campaign;
    const struct harness_settings *settings = &options->target.harness;
    struct harness_inputs *inputs = &options->harness_inputs;
    if (!settings->program)
        return;
    if (campaign->max_size == UNSET && settings->max_size)
        campaign->max_size =
            MAX(settings->max_size, campaign->min_size == UNSET ? 1 : campaign->min_size);
    if (!campaign->hang_ns && !options->target.timeout_given)
        campaign->hang_ns = settings->timeout_seconds * NS_PER_SECOND;
    campaign->only_ascii = settings->only_ascii;
    harness_inputs_find(inputs, settings, campaign->must_resume ? NULL : root_of(campaign));
    if (inputs->dictionary)
        word_list_add(&options->dictionaries, inputs->dictionary);
    if (inputs->seeds)
        word_list_add(&options->seeds, inputs->seeds);
}

static int finish(struct fuzz_options *options, const struct usage *usage,
                  const struct choices *choices, struct error *error)
{
    struct campaign_options *campaign = &options->campaign;
    if (choices->main && choices->secondary)
        options_fail(usage, "an instance is either -M or -S, not both");
    if (choices->jobs > 1 && options->target.target.input_file && options->target.target.unconfined)
        options_fail(usage, "with --no-sandbox the instances of -j would share the one file of -f: "
                            "use @@ or leave out -j");
    int code = read_variables(campaign, error);
    if (code)
        return code;
    follow_harness(options);
    settle_sizes(usage, campaign);
    campaign->seeds = options->seeds.items;
    campaign->any_program = campaign->root || campaign->must_resume;
    campaign->root = root_of(campaign);
    campaign->target = &options->target.target;
    campaign->modules = options->target.modules.items;
    campaign->tracer = options->target.tracer;
    campaign->chance = options->target.chance;
    campaign->reset = options->target.reset;
    campaign->timeout_ns = options->target.timeout_given ? options->target.timeout_ns : 0;
    campaign->dictionaries = options->dictionaries.items;
    campaign->foreign = options->foreign.items;
    campaign->command_line = options->command_line;
    campaign->sched = sched_settings(choices);
    array_each (directory, &options->foreign)
        if (access(*directory, R_OK))
            say_note("cannot read %s yet (%s); -F will keep looking", *directory, strerror(errno));
    plan_jobs(options, choices);
    return 0;
}

int fuzz_options_parse(struct fuzz_options *options, int argc, char **argv,
                       void (*print_commands)(FILE *out), struct error *error)
{
    *options = (struct fuzz_options){
        .campaign = {.min_size = UNSET, .max_size = UNSET},
        .command_line = text_shell_command((const char *const *)argv),
    };
    struct campaign_options *campaign = &options->campaign;
    if (getrandom(&campaign->random_seed, sizeof campaign->random_seed, 0) < 0)
        return error_system(error, "cannot get a random seed");
    struct choices choices = {.jobs = 1, .cpu = CPU_ANY};

    /* clang-format off */
    const struct flag inputs[] = {
        {'i', "input", "DIR", "seeds; may be repeated; default: built-in ones",
         parse_seeds, options},
        {'o', "output", "DIR", "where results go; default: slime-out", flag_text, &campaign->root},
        {'x', "dictionary", "PATH", "tokens in AFL++'s format; may be repeated",
         flag_list, &options->dictionaries},
        {'g', "min-length", "BYTES", "make no shorter input; default: 1",
         flag_number, &campaign->min_size},
        {'G', "max-length", "BYTES", "make no longer input; default: 1048576",
         flag_number, &campaign->max_size},
        {'V', "seconds", "N", "stop after N seconds", parse_positive, &campaign->limits.seconds},
        {'E', "executions", "N", "stop after about N executions",
         parse_positive, &campaign->limits.executions},
        {0, "until-crash", NULL, "stop at the first new crash",
         flag_switch, &campaign->limits.first_crash},
        {0, "fail-on-bug", NULL, "exit with 2 if the output holds a bug",
         flag_switch, &options->fail_on_bug},
        {'s', "random-seed", "N", "start the random numbers from N",
         flag_number, &campaign->random_seed},
        {'C', "explore-crashes", NULL, "from crashing seeds, find other ways to crash",
         flag_switch, &campaign->explore_crashes},
        {0, "no-solver", NULL, "do not solve comparisons", flag_switch, &campaign->no_solver},
        /* AFL++'s CmpLog, schedules, deterministic stages and the like. */
        {'c', NULL, "", NULL, flag_ignored}, {'l', NULL, "", NULL, flag_ignored},
        {'p', NULL, "", NULL, flag_ignored}, {'P', NULL, "", NULL, flag_ignored},
        {'L', NULL, "", NULL, flag_ignored}, {'a', NULL, "", NULL, flag_ignored},
        {'T', NULL, "", NULL, flag_ignored}, {'d', .parse = flag_ignored},
        {'D', .parse = flag_ignored}, {'z', .parse = flag_ignored}, {'Z', .parse = flag_ignored},
        {'n', .parse = flag_ignored}, {'N', .parse = flag_ignored}, {'u', .parse = flag_ignored},
        {'I', NULL, "", NULL, flag_ignored}, {'B', NULL, "", NULL, flag_ignored},
        {'w', NULL, "", NULL, flag_ignored}, {'R', .parse = flag_ignored},
        {0},
    };
    const struct flag instances[] = {
        {'j', "jobs", "N|auto", "run N instances, one on each CPU", parse_jobs, &choices.jobs},
        {'M', "main", "NAME", "be the main instance NAME", parse_name, &choices.main},
        {'S', "secondary", "NAME", "be the secondary instance NAME",
         parse_name, &choices.secondary},
        {'F', "foreign", "DIR", "import from another fuzzer; may be repeated",
         flag_list, &options->foreign},
        {'b', "cpu", "N", "run on this CPU; with -j, from it on", flag_number, &choices.cpu},
        {0},
    };
    const struct flag slime[] = {
        {0, "profile", "fast|paper", "stages of seconds, or the paper's of hours",
         flag_choice, &choices.profile},
        {0, "select", "ucbv|random|all|off", "how to choose among the queues",
         flag_choice, &choices.select},
        {0, "queue-ratio", "SHARE", "the part of the corpus in a queue; default: 0.4",
         parse_share, &choices.queue_ratio},
        {0, "discount", "SHARE", "what the bandit keeps of its past; default: 1",
         parse_share, &choices.discount},
        {0, "no-replace", NULL, "never replace a seed", flag_switch, &choices.no_replace},
        {0, "no-skip", NULL, "fuzz every member of a chosen queue", flag_switch, &choices.no_skip},
        {0},
    };
    /* clang-format on */
    const struct usage usage = {
        .synopsis = "[options] -- TARGET [ARGUMENT...]",
        .about = "Fuzzes a Linux x86-64 program, with no source or set-up. @@ in an argument\n"
                 "stands for the input file; without @@ or -f, the input is standard input.\n"
                 "Ctrl-C stops, and the same command resumes.",
        .groups = {{"Options", inputs},
                   target_options_group(&options->target),
                   check_options_group(&options->checks),
                   {"Many instances", instances},
                   {"SLIME", slime}},
        .takes_target = true,
        .print_more = print_commands,
    };
    struct operands operands = options_parse(&usage, argc, argv);
    options->target.entry = (struct entry_state){options->seeds.items, root_of(campaign)};
    int code = target_options_finish(&options->target, operands.target, error);
    campaign->ignored = check_options_ignored(&options->checks);
    if (!code)
        campaign->checks = check_options_choose(&options->checks, &options->target.target);
    return code ? code : finish(options, &usage, &choices, error);
}

void fuzz_options_free(struct fuzz_options *options)
{
    target_options_free(&options->target);
    check_options_free(&options->checks);
    harness_inputs_free(&options->harness_inputs);
    array_free(&options->seeds);
    array_free(&options->dictionaries);
    array_free(&options->foreign);
    array_free(&options->jobs);
    free(options->command_line);
}
