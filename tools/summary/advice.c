#include "tools/summary/advice.h"

#include "tools/summary/totals.h"
#include "tools/text/format.h"
#include "util/alloc.h"
#include "util/text.h"

/* The first seconds of a campaign say little. */
#define SETTLED_SECONDS 10
#define PLATEAU_SECONDS 1800
#define SLOW_PER_SECOND 100

static double percent_of_runs(const struct stats *stats, uint64_t runs)
{
    return stats->run_time < SETTLED_SECONDS ? 0 : 100.0 * (double)runs / MAX(stats->execs_done, 1);
}

static char *no_coverage(const struct stats *stats)
{
    if (stats->edges_found || stats->run_time < SETTLED_SECONDS)
        return NULL;
    return alloc_format("No traced code runs after the target opens its input. Check its "
                        "arguments, or name the library that does the work with --module.");
}

static char *no_finds(const struct stats *stats)
{
    if (!stats->edges_found || stats->corpus_found || stats->corpus_imported ||
        stats->run_time < SETTLED_SECONDS || stats->execs_done < 10000)
        return NULL;
    AUTO_FREE char *words = text_printable(stats->last_words);
    AUTO_FREE char *said = *words ? alloc_format(" (it said: %s)", words) : alloc_copy("", 0);
    return alloc_format("No mutation has reached new code: the target may reject every input at "
                        "once%s. Check its arguments, and give valid seeds with -i (and -e EXT if "
                        "names matter).",
                        said);
}

static char *crashes(const struct stats *stats)
{
    double percent = percent_of_runs(stats, stats->total_crashes);
    if (percent < 50)
        return NULL;
    return alloc_format("%.0f%% of runs crash, which hides the code behind the crash. Fix the "
                        "bugs found so far, or leave out the option or seed that leads to them.",
                        percent);
}

static char *timeouts(const struct stats *stats)
{
    if (stats->timeout_share < 0.5 || stats->run_time < SETTLED_SECONDS)
        return NULL;
    return alloc_format("Runs that time out take %.0f%% of the time. If hangs/ holds real hangs, "
                        "lower -t from %s ms; if the target is only slow, raise it.",
                        100 * stats->timeout_share, format_count(stats->exec_timeout).text);
}

static char *limits(const struct stats *stats)
{
    if (percent_of_runs(stats, stats->total_limits) < 1)
        return NULL;
    return alloc_format("%s used too much memory, disk or processes; see limits/. With -m MIB "
                        "large allocations fail at once, which is faster.",
                        format_plural(stats->total_limits, "run").text);
}

static char *unstable(const struct stats *stats)
{
    if (stats->stability >= 90 || !stats->edges_found)
        return NULL;
    return alloc_format("Stability is %.0f%%: the same input takes different paths, so finds are "
                        "missed. Turn off the target's threads, clocks or randomness if it has "
                        "options for that.",
                        stats->stability);
}

static char *lost_trace(const struct stats *stats)
{
    double percent = percent_of_runs(stats, stats->pt_losses);
    if (percent < 5)
        return NULL;
    return alloc_format("Intel PT loses trace in %.0f%% of runs. Trace less with --module, or use "
                        "--tracer soft.",
                        percent);
}

static char *slow(const struct stats *stats)
{
    double speed = stats->running ? stats->execs_ps_last_min : stats->execs_per_sec;
    /* A campaign that has just resumed has no speed yet. */
    if (speed <= 0 || speed >= SLOW_PER_SECOND || stats->run_time < SETTLED_SECONDS)
        return NULL;
    return alloc_format("Only %s runs a second. Use smaller seeds, cap the size of inputs with -G, "
                        "or turn off work that the target need not do.",
                        format_rounded(speed).text);
}

static char *plateau(const struct stats *stats)
{
    /* Time between sessions does not count. */
    uint64_t quiet = totals_seconds_since(stats, MAX(stats->last_find, stats->start_time));
    if (quiet < MAX(PLATEAU_SECONDS, stats->run_time / 2))
        return NULL;
    return alloc_format("Nothing new for %s. 'slime-pt report' shows where fuzzing is stuck; add "
                        "seeds or a dictionary (-x) for that code, or try other target options.",
                        format_duration(quiet).text);
}

static char *unconfirmed(const struct stats *stats)
{
    if (!stats->unconfirmed_crashes)
        return NULL;
    return alloc_format("%s crashed while fuzzing but not on the plain binary; see unconfirmed/. "
                        "The crash may depend on timing or addresses: repeat 'slime-pt run'.",
                        format_plural(stats->unconfirmed_crashes, "input").text);
}

static char *differing(const struct stats *stats)
{
    if (!stats->differing_inputs)
        return NULL;
    return alloc_format("%s ran otherwise in the fuzzer than on the plain binary; see differing/. "
                        "The cause may be a memory error or a race: try 'slime-pt run'.",
                        format_plural(stats->differing_inputs, "input").text);
}

static char *forks(const struct stats *stats)
{
    if (!*stats->fork_reason)
        return NULL;
    AUTO_FREE char *reason = text_printable(stats->fork_reason);
    return alloc_format("Each run needs a new process, which is slower: %s.", reason);
}

char *advice_on(enum problem problem, const struct stats *totals)
{
    static char *(*const checks[PROBLEM_COUNT])(const struct stats *) = {
        [PROBLEM_NO_COVERAGE] = no_coverage, [PROBLEM_NO_FINDS] = no_finds,
        [PROBLEM_CRASHES] = crashes,         [PROBLEM_TIMEOUTS] = timeouts,
        [PROBLEM_LIMITS] = limits,           [PROBLEM_UNSTABLE] = unstable,
        [PROBLEM_LOST_TRACE] = lost_trace,   [PROBLEM_SLOW] = slow,
        [PROBLEM_PLATEAU] = plateau,         [PROBLEM_UNCONFIRMED] = unconfirmed,
        [PROBLEM_DIFFERING] = differing,     [PROBLEM_FORKS] = forks,
    };
    /* afl-fuzz records too little to judge by. */
    return totals->format_version ? checks[problem](totals) : NULL;
}
