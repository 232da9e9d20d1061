/* protocol.h: what the translator, its generated code and its runtime agree on. Freestanding. */
#pragma once
#include "forkserver/common/channel.h"
#include "props/branch.h"
#include "props/comparison.h"
#include "soft/check_protocol.h"
#include "soft/fill_protocol.h"
#include "soft/slots.h"

#define ZONE_COUNT 2
#define ZONE_SIZE  (sizeof((struct channel *)0)->code / ZONE_COUNT)

#define CHUNK_SIZE  (192 * KIB) /* a zone is handed out in these */
#define CHUNK_COUNT (ZONE_SIZE / CHUNK_SIZE)

/* An indirect branch goes to the chain that the low 16 bits of its destination, plus a salt for
 * the site, select. Each entry of a chain checks the destination and passes a stranger on. */
#define CHAIN_COUNT 65536
enum {
    SITE_JUMP,
    SITE_CALL,
    SITE_FIRST_COUNTED
}; /* the first two stand for all uncounted sites */

/* Code that was not in the snapshot is entered only while its region's byte here is set. */
#define REGION_LIMIT 4096
#define LIVE_REGIONS AGENT_SPARE_PAGE

/* A turn lasts for so many rounds of loops, which stand for a nanosecond each. */
#define TURN_LOOPS 65536

#define COMPARISON_SITE_LIMIT (256 * KIB)
#define COMPARISON_PASSES     255
#define COMPARISON_LOG_LIMIT  65536
#define BRANCH_LOG_LIMIT      65536

struct soft_orders {
    uint64_t returns[CHAIN_COUNT], jumps[CHAIN_COUNT]; /* the first entry of each chain */
    uint64_t zones[ZONE_COUNT];                        /* where the code cache is mapped */
    uint32_t chunks_used[ZONE_COUNT][CHUNK_COUNT];     /* in bytes */
    uint32_t chunk_counts[ZONE_COUNT];
    bool logs_branches;
    check_set checks;  /* of accesses */
    bool counts_loops; /* the target has threads, which have to give up their turns */
};

enum gate_kind {
    GATE_LINK,        /* link `index`, to address `to`, has no translation yet */
    GATE_JUMP_MISS,   /* the end of a chain */
    GATE_RETURN_MISS, /* the same */
    GATE_SYSCALL,     /* the instruction between `from` and `to` */
    GATE_TICKS,       /* rdtsc, or rdtscp if `index` is set */
    GATE_CPUID,       /* that instruction */
    GATE_RANDOM,      /* rdrand or rdseed, to `to` bytes of register number `index` */
    GATE_BRANCH,      /* log a branch of kind `index` */
    GATE_COMPARE,     /* log comparison site `index`, at location `from` */
    GATE_FILL,        /* see runtime/fills.h */
    GATE_YIELD,       /* the thread has had `index` ns of its turn, and is to go on at `to` */
    GATE_CHECK,       /* see struct check_gate; as a request, a sighting is in the reports */
    /* Requests that come from no gate: */
    GATE_LOCATE,   /* which instruction is at this address of the cache? */
    GATE_UNMAPPED, /* code of the snapshot is going away */
    GATE_THREADS,  /* loops have to be counted */
    GATE_DRAIN,    /* empty the branch log */
};

/* Translated code calls the runtime by spilling rcx, pointing it at one of these and jumping to
 * the gate. The runtime goes on after the struct unless it is told otherwise. */
struct __attribute__((packed)) gate {
    uint32_t kind, index;
    uint64_t from, to;
};

struct __attribute__((packed)) operand {
    enum __attribute__((packed)) {
        OPERAND_VALUE,  /* base + index * scale + displacement */
        OPERAND_MEMORY, /* what lies at that address */
        OPERAND_HIGH,   /* the second byte of base */
        OPERAND_VECTOR, /* xmm register number `base` */
    } type;
    int8_t base, index; /* hardware numbers, or -1 */
    uint8_t scale;
    int64_t displacement;
};

struct __attribute__((packed)) compare_gate {
    struct gate gate;
    uint8_t kind, size, constant;
    struct operand left, right;
};

/* `index` is an enum check_task, and `from` the instruction. */
struct __attribute__((packed)) check_gate {
    struct gate gate;
    struct operand operand; /* the address */
    uint16_t size;
    bool writes;
    bool may_unwind; /* it may be an unwinder's, which has a right to the slots of frames */
};

enum answer {
    ANSWER_RESUME,    /* at `address` */
    ANSWER_NEED_MAPS, /* ask again, with the process's mappings */
    ANSWER_NO_CODE,   /* nothing can run there */
    ANSWER_INSIDE,    /* GATE_LOCATE: in the middle of the instruction at `address` */
};

struct soft_request {
    uint32_t kind, index; /* for a jump miss, the index is the site */
    uint64_t address, end;
    uint64_t flags;
    uint8_t alone;       /* no other process can be running translated code */
    uint8_t has_maps;    /* see `maps` in the reports */
    uint8_t reprotected; /* this run may have written the code there */
    uint32_t region;     /* if not 0, this one is live at `address` */
    uint32_t window_size;
    uint8_t window[KIB]; /* the code at `address` */

    struct soft_answer {
        enum answer kind;
        uint64_t address;
        int spilled;                   /* the register that is in SLOT_SPILL, or -1 */
        int pushed;                    /* bytes to drop from the stack */
        uint32_t region;               /* if not 0, mark it live ... */
        uint64_t live_start, live_end; /* ... until this range changes */
    } answer;
};

struct logged_branch {
    uint64_t from, to;
    uint32_t kind;
    int tid;
};

/* Code that some process has been told the region of. */
struct known_code {
    uint64_t start, end;
    uint64_t content; /* tells files and offsets apart */
    uint32_t region;
};

/* Some answers differ between CPUs. */
#define CPUID_ANSWER_LIMIT 128
struct cpuid_answer {
    uint32_t cpu, leaf, subleaf;
    uint32_t eax, ebx, ecx, edx;
};

struct soft_reports {
    struct soft_request request;
    uint32_t cpuid_count;
    struct cpuid_answer cpuid_answers[CPUID_ANSWER_LIMIT];
    uint32_t known_count;
    struct known_code known[REGION_LIMIT];
    uint32_t logged;
    uint8_t passes_left[COMPARISON_SITE_LIMIT];
    union {
        struct check_reports checks;
        struct comparison comparisons[COMPARISON_LOG_LIMIT];
        struct logged_branch branches[BRANCH_LOG_LIMIT];
        struct fills fills;
    };
};

_Static_assert(sizeof(struct soft_orders) <= sizeof((struct orders *)0)->tracer, "it must fit");
_Static_assert(sizeof(struct soft_reports) <= sizeof((struct reports *)0)->tracer, "it must fit");

/* Their members' addresses in the target. */
#define SOFT_ORDERS_ADDRESS(member)                                                                \
    (CHANNEL_ADDRESS(orders.tracer) + offsetof(struct soft_orders, member))
#define SOFT_REPORTS_ADDRESS(member)                                                               \
    (CHANNEL_ADDRESS(reports.tracer) + offsetof(struct soft_reports, member))
