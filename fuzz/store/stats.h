/* stats.h: one instance's figures, live or from its fuzzer_stats and plot_data (docs/output.md). */
#pragma once
#include "fuzz/store/time_account.h"
#include "util/array.h"
#include "util/error.h"

#define OUTPUT_FORMAT_VERSION 1 /* of the whole directory; fuzzer_stats records it */

#define STATS_QUEUES 17 /* SLIME's, in the order of sched/'s properties */

/* Plain data. Times are Unix seconds, with 0 for never; durations are seconds. Counts cover all
 * sessions of a resumed campaign. Most names are the keys in fuzzer_stats. In what afl-fuzz
 * wrote, the keys that it lacks read as zero or "". */
struct stats {
    char name[64]; /* of the instance's directory */
    bool running;
    bool at_limit;           /* the session ends by one, and not by a signal; this is not stored */
    uint64_t due_ns;         /* when -V ends it, by clock_ns(), or 0; nor is this */
    uint64_t format_version; /* 0 for afl-fuzz */

    uint64_t start_time; /* of this session */
    uint64_t end_time;   /* 0 while it runs, and if it was killed */
    uint64_t last_update, run_time, fuzzer_pid;
    uint64_t last_find, last_crash, last_hang;

    uint64_t execs_done;
    double execs_per_sec;     /* over the whole campaign */
    double execs_ps_last_min; /* a moving average over about a minute */
    double execs_ps_now;      /* over the last second or two */
    uint64_t exec_timeout;    /* ms after which a run is a hang */
    uint64_t work_timeout_us; /* after which a mutant is given up, unless its coverage is new */
    uint64_t total_timeouts;  /* runs stopped at either of the two */
    double timeout_share;     /* of the time spent in runs, from 0 to 1 */

    uint64_t corpus_count;    /* files in queue/ */
    uint64_t corpus_found;    /* of those, found by fuzzing */
    uint64_t corpus_imported; /* and taken from other instances */
    uint64_t corpus_favored, pending_favs, pending_total;
    uint64_t cur_item, max_depth, cycles_done, cycles_wo_finds;

    uint64_t edges_found;
    uint64_t total_edges; /* those found, and the other sides of their branches */
    double bitmap_cvg;    /* the first as a percentage of the second */
    double stability;     /* percentage of the edges found that never varied by themselves */

    uint64_t unique_bugs;
    uint64_t saved_crashes;       /* files in crashes/ */
    uint64_t total_crashes;       /* runs that crashed */
    uint64_t unconfirmed_crashes; /* files in unconfirmed/: the plain binary did not crash */
    uint64_t saved_hangs;
    uint64_t saved_limits; /* files in limits/: out of memory, disk or processes */
    uint64_t total_limits; /* runs stopped for that */

    char afl_banner[64];
    char host[72];
    char tracer[16];
    char reset[16];        /* "in-place" or "fork" */
    char fork_reason[160]; /* in words, or "" */
    char mode[32];         /* that the referee has chosen */
    char last_words[160];  /* what the target printed last on the first seed */
    uint64_t pt_losses;    /* runs whose trace overflowed, was cut short, or did not fit the code */
    uint64_t pt_empty, pt_unreadable, pt_by_libipt; /* as in struct pt_stats */

    char slime_stage[16]; /* "warm-up", "exploitation" or "exploration" */
    uint64_t slime_iterations, slime_pulls, slime_replacements;
    uint64_t slime_queue; /* the one being pulled, in exploitation */
    uint64_t slime_top;   /* a bit for each property that decides replacements */
    uint64_t slime_queue_pulls[STATS_QUEUES];
    uint64_t slime_queue_finds[STATS_QUEUES];
    uint64_t slime_queue_execs[STATS_QUEUES];

    uint64_t solver_execs, solver_finds;     /* comparison solving */
    uint64_t heap_checks;                    /* runs under the translator's memory checks */
    uint64_t heap_check_waiting;             /* queue entries that have not been yet */
    uint64_t fill_check_waiting;             /* the same for uninitialized memory and leaks */
    double heap_check_share;                 /* the first, in percent of the executions */
    uint64_t suspect_inputs, cleared_inputs; /* given plain runs for that; and found sound */
    uint64_t compared_inputs;                /* with their plain run */
    uint64_t differing_inputs;               /* of those; differing/ holds the first */
    uint64_t plain_seed_runs, plain_hang_runs;
    double seconds[ACTIVITY_COUNT];
};

/* Replace `directory`/fuzzer_stats. */
int stats_write(const struct stats *stats, const char *directory, const char *command_line,
                struct error *error);

/* Read `directory`/fuzzer_stats, ours or afl-fuzz's, and find out whether it is running.
 * Gives -EPROTO for a later format than this version knows. */
int stats_read(struct stats *stats, const char *directory, struct error *error);

/* One row of plot_data. */
struct plot_row {
    uint64_t run_time, corpus_count, saved_crashes, saved_hangs, execs_done, edges_found;
    double execs_per_sec; /* since the row before */
};
typedef ARRAY(struct plot_row) plot_rows;

/* Add a row to `directory`/plot_data, starting the file if there is none. */
int stats_append_plot(const struct stats *stats, const char *directory, struct error *error);

/* Append its rows to `rows`. A missing file has none, and damaged rows are skipped. */
void stats_read_plot(plot_rows *rows, const char *directory);
