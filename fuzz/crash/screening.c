#include "fuzz/crash/screening.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "forkserver/heap/fast/shadow.h"
#include "props/symbols.h"
#include "soft/soft.h"
#include "util/alloc.h"

/* Each restart of the target may add a copy of the allocator to the executor's modules. */
#define MODULE_LIMIT 1000
/* Of address space, with room for the target and the agent. */
#define MEMORY_NEEDED (ROUND_UP(SHADOW_SIZE + FAST_HEAP_SIZE, GIB) + GIB)

struct screening {
    struct target target;
    struct executor_options options; /* has a program of its own, since it sees the allocator too */
    check_set checks;
    struct executor *executor;
};

const char *screening_obstacle(const struct program *program)
{
    bool has_other_code = false, has_go = false;
    for (uint32_t i = 0; i < program_module_count(program); i++) {
        const struct module *module = program_module(program, i);
        size_t count;
        const struct symbol *symbols = symbols_list(module, &count);
        while (count--)
            if (strcmp(symbols[count].name, "__sanitizer_get_allocated_size") == 0)
                return "the target's sanitizer has checks of its own";
        bool is_go =
            module->traced && module->is_static && module_is_go(module) && !module->eh_frame_header;
        has_go |= is_go;
        has_other_code |= module->traced && !is_go;
    }
    return has_go && !has_other_code ? "the target is all Go, which checks its own bounds" : NULL;
}

struct screening *screening_create(const struct executor_options *options, check_set checks)
{
    struct screening *screening = alloc_zeroed(1, sizeof *screening);
    *screening = (struct screening){*options->target, *options, checks};
    screening->target.allocator = ALLOCATOR_SHADOW;
    screening->target.show_output = false;
    screening->target.may_ignore_input = screening->target.snapshot == SNAPSHOT_AT_START;
    screening->options.target = &screening->target;
    screening->options.program = NULL;
    screening->options.tracer = NULL;
    return screening;
}

static void close_executor(struct screening *screening)
{
    struct executor_options *options = &screening->options;
    executor_close(screening->executor);
    if (options->tracer)
        options->tracer->destroy(options->tracer);
    program_destroy(options->program);
    screening->executor = NULL;
    options->tracer = NULL;
    options->program = NULL;
}

void screening_destroy(struct screening *screening)
{
    if (screening)
        close_executor(screening);
    free(screening);
}

void screening_narrow(struct screening *screening, check_set checks)
{
    if (screening->checks & ~checks)
        close_executor(screening);
    screening->checks &= checks;
}

static bool is_limited(int resource)
{
    struct rlimit limit;
    return !getrlimit(resource, &limit) && limit.rlim_cur < MEMORY_NEEDED;
}

static int prepare(struct screening *screening, struct bytes sample, uint64_t chance,
                   uint64_t timeout_ns, struct error *error)
{
    struct executor_options *options = &screening->options;
    if (screening->executor && program_module_count(options->program) > MODULE_LIMIT)
        close_executor(screening);
    if (!screening->executor && (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA)))
        return error_set(error, -ENOTSUP, "'ulimit -v' and 'ulimit -d' have to be at least %lu",
                         MEMORY_NEEDED / KIB);
    if (!screening->executor) {
        options->sample = sample;
        options->chance = chance;
        options->program = program_create(NULL);
        options->tracer = soft_check_tracer(options->program, screening->checks);
        int code = executor_open(&screening->executor, options, error);
        if (code) {
            close_executor(screening);
            return code == -EINTR ? code : -ENOTSUP;
        }
    }
    executor_set_chance(screening->executor, chance);
    executor_set_timeout(screening->executor, timeout_ns);
    return 0;
}

int screening_run(struct screening *screening, struct bytes input, uint64_t chance,
                  uint64_t timeout_ns, struct suspects *suspects, struct error *error)
{
    *suspects = (struct suspects){0};
    int code = prepare(screening, input, chance, timeout_ns, error);
    if (code)
        return code;
    code = executor_run(screening->executor, input, 0, &(struct run_result){0}, NULL, error);
    *suspects = soft_take_suspects(screening->options.tracer);
    return code;
}

int screening_run_batch(struct screening *screening, const struct bytes *inputs, size_t count,
                        uint64_t *chance, uint64_t timeout_ns, struct suspects *suspects,
                        struct error *error)
{
    if (screening->executor && executor_chance_restarts(screening->executor, *chance))
        *chance = executor_chance(screening->executor);
    int code = prepare(screening, inputs[0], *chance, timeout_ns, error);
    if (code)
        return code;
    struct executor *executor = screening->executor;
    executor_batch_fill(executor, inputs, count);
    struct run_result results[EXECUTOR_BATCH_LIMIT];
    code = executor_batch_run(executor, results, error);
    *suspects = soft_take_suspects(screening->options.tracer);
    return code;
}
