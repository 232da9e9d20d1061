/* channel.h: the memory that the fuzzer shares with the agent. Freestanding.
 *
 * The fuzzer lists jobs in `orders` and raises the ticket. Workers run the jobs in turn, and the
 * one that ends the last sets `reports.done` to that ticket. */
#pragma once
#include "forkserver/common/abi.h"
#include "forkserver/common/family.h"
#include "forkserver/common/outcome.h"
#include "forkserver/common/world.h"
#include "props/counts.h"

#define PAGE         ((uint64_t)4096)
#define PAGE_ALIGNED __attribute__((aligned(4096)))

#define AREA_LIMIT     8192
#define THREAD_LIMIT   4096 /* in one process */
#define JOB_LIMIT      257  /* a batch, and a single run beside it */
#define PATH_LIMIT     4096
#define CHANNEL_GUARD  0x5d1c3e7a90b4f682
#define CHANNEL_SIGNAL 10 /* SIGUSR1: tells the snapshot process to look at `stop_run` */

/* In the order of the kernel's struct sigcontext. */
struct registers {
    uint64_t r8, r9, r10, r11, r12, r13, r14, r15;
    uint64_t rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip, flags;
};

enum area_kind {
    AREA_ANONYMOUS,
    AREA_FILE,
    AREA_SHARED,
    AREA_STACK,
};

/* One mapping of the snapshot, other than the agent's. */
struct area {
    uint64_t start, end;
    uint8_t protection, kind;
};

/* Why a worker could not be reset in place. */
enum replacement {
    REPLACE_NONE,
    REPLACE_ASKED,
    REPLACE_SPAWNED,
    REPLACE_SYSCALL,
    REPLACE_MEMORY,
    REPLACE_LARGE,
    REPLACE_DESCRIPTORS,
    REPLACE_DIED,
    REPLACE_COUNT,
};

/* How inputs reach the target. */
enum route_kind {
    ROUTE_FILE,
    ROUTE_FUNCTION,
    ROUTE_MUTATOR, /* runs call a harness's own mutator */
    ROUTE_SERVER,
};

/* The other processes of the target that are alive at the snapshot point. */
enum company {
    COMPANY_NONE,
    COMPANY_ANCESTORS,
    COMPANY_HELPERS, /* and others, which may be at work */
};

enum request {
    REQUEST_NONE,
    REQUEST_MAPPED,  /* code was mapped; `maps` describes the process */
    REQUEST_TRACER,  /* see the tracer's own part of the reports */
    REQUEST_LIMITS,  /* check now whether the run has passed a limit */
    REQUEST_STOP,    /* end the run, with the `outcome` and `status` of the reports */
    REQUEST_EXIT,    /* the program whose path is in `maps` exits with a code of `crash_exit` */
    REQUEST_DROPPED, /* in place of an answer: the worker is to be killed */
};

/* The target can only read these. */
struct orders {
    uint32_t ticket;     /* a futex; 0 until the snapshot is to be taken */
    uint32_t end;        /* the job after the ticket's last */
    uint32_t edge_limit; /* edges numbered so far */
    bool fresh;          /* use a worker that has run nothing, and retain no memory */
    bool fork;           /* use each worker once */
    bool digest;         /* the agent takes the counts; otherwise it leaves them to the fuzzer */
    bool streaks;        /* a harness's calls may do without a reset (agent/streaks.h) */
    bool hashes_output;
    bool end_early;    /* end the ticket after this job */
    uint32_t stop_run; /* with CHANNEL_SIGNAL: end this run, with this result */
    enum outcome stop_outcome;
    int stop_status;
    uint64_t chance;
    uint64_t sleep_limit_ns; /* a run that sleeps longer has timed out */
    bool lingers;            /* a run that can only wait has ended normally */
    bool reads_ticks;        /* some run has used rdtsc */

    bool translated;
    bool reports_mappings;
    bool has_fsgsbase, has_xsave;
    bool never_resets;
    bool at_start; /* the snapshot is from before the program could learn its process id */
    enum route_kind route;
    bool piped; /* descriptor 0 is a pipe, and is to be the input file */
    bool confined;
    bool shows_output;
    bool private_input_directory;
    enum company company;
    struct world world; /* as the start-up has left it */
    bool crash_exit[256];
    uint32_t thread_count;
    uint32_t point_thread; /* is about to make the system call of the snapshot point */

    struct job {
        uint32_t offset, size; /* in `inputs` */
    } jobs[JOB_LIMIT];
    char input_path[PATH_LIMIT];
    char preload[PATH_LIMIT / 2]; /* the checking allocator, or empty */
    uint64_t server[8 * KIB];     /* a struct started_server */
    char detours[64 * KIB];       /* as detour_list() writes them */
    uint32_t area_count;
    struct area areas[AREA_LIMIT]; /* ascending */
    struct registers threads[THREAD_LIMIT];

    PAGE_ALIGNED uint8_t tracer[MIB + 2 * PAGE];
    uint8_t seen[OUTCOME_COUNT][EDGE_LIMIT];
};

/* The target can overwrite these, so the fuzzer checks what it reads. */
struct reports {
    uint64_t guard;      /* CHANNEL_GUARD */
    uint32_t event;      /* a futex, raised whenever the fuzzer should look */
    uint32_t done;       /* the last ticket that is finished */
    uint32_t next;       /* the job that runs or comes next */
    uint32_t serial;     /* runs started */
    uint32_t running;    /* the serial of the current run; whoever zeroes it writes the result */
    uint64_t started;    /* its time stamp counter */
    uint64_t cpu_before; /* the worker's CPU time until then, in nanoseconds */
    uint32_t lock;       /* a futex that guards requests and the journal */
    uint32_t request;    /* a futex: an enum request, zeroed by the answer */
    int failure;         /* the errno for which the agent could not start */
    bool has_crash_exit; /* a child or a later program has exited as a crash does */
    int child_signal;    /* a child of this run died of this fault */
    struct fault_site site;
    uint8_t rested;     /* the run has ended because it could only wait */
    uint8_t has_ending; /* the worker is exiting, and leaves this result to be written */
    uint32_t outcome;
    int status;
    uint8_t files_suspect; /* a run may have changed files in a way that the agent cannot undo */
    uint8_t input_spoiled; /* the input file must be created anew */
    uint32_t input_version;
    uint32_t workers;
    uint32_t replacements[REPLACE_COUNT];
    int lasting_call;
    struct world world;
    uint64_t slept_ns; /* by this run, in waits that took no time */
    uint64_t output_hash;
    uint8_t reads_ticks;
    uint16_t earlier_calls; /* in this run's streak */

    struct family family;
    struct run_result results[JOB_LIMIT]; /* with time stamp ticks in place of ns */
    PAGE_ALIGNED struct counts counts;
    char maps[MIB];
    uint64_t sockets[8 * KIB]; /* a server's struct sockets */
    PAGE_ALIGNED uint8_t tracer[6 * MIB];
};

struct channel {
    /* These two lie at CHANNEL_BASE in the target, where one instruction reaches them. */
    struct orders orders;
    struct reports reports;
    /* The agent maps these anywhere. */
    PAGE_ALIGNED uint8_t journal[32 * MIB];
    uint8_t inputs[2 * INPUT_LIMIT];
    uint8_t code[256 * MIB]; /* a translating tracer's */
};

/* The target's address of a member of the orders or reports. */
#define CHANNEL_ADDRESS(member) (CHANNEL_BASE + offsetof(struct channel, member))
_Static_assert(CHANNEL_ADDRESS(journal) < 0x7fff0000, "AddressSanitizer's shadow starts there");

#define LOAD(place)         __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), (value), __ATOMIC_RELEASE)
