/* Most of a runtime's functions have names that only it uses, and a stripped program still exports
 * hundreds of them. Its other functions lie in the gaps between those. */
#include "props/runtime_code.h"

#include <string.h>

#include "props/symbols.h"

#define GAP_LIMIT (256 * KIB)
#define CALL      0xe8
#define CALL_SIZE 5

#define LIBFUZZER "_ZN6fuzzer" /* a program may have a namespace of that name too */

/* clang-format off */
/* None of the others is a function that a program may define for itself. */
static const char *const runtime_prefixes[] = {
    LIBFUZZER, "__interceptor_", "___interceptor_", "_ZN11__sanitizer", "_ZN6__asan", "_ZN6__msan",
    "_ZN6__tsan", "_ZN6__lsan", "_ZN7__ubsan", "_ZNK7__ubsan", "__sanitizer_syscall_",
    "__sanitizer_get_", "__sanitizer_set_", "__sanitizer_print_", "__sanitizer_cov_pcs_init",
    "__asan_report_", "__asan_stack_", "__asan_poison_", "__asan_mem", "__asan_init",
    "__msan_warning", "__msan_mem", "__tsan_func_", "__tsan_read", "__tsan_write",
    "__ubsan_handle_", NULL};

/* Code that calls one of these has been instrumented, so it is the program's. */
static const char *const check_prefixes[] = {
    "__asan_report_load", "__asan_report_store", "__msan_warning", "__tsan_func_entry",
    "__ubsan_handle_", "__sanitizer_cov_trace_", NULL};
/* clang-format on */

struct survey {
    symbol_list known;
    struct table checks; /* by address */
};

static bool has_prefix(const char *name, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (strncmp(name, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

static void note_symbol(void *context, const struct symbol *symbol)
{
    struct survey *survey = context;
    if (symbol->name[0] != '_')
        return;
    if (has_prefix(symbol->name, runtime_prefixes))
        array_push(&survey->known, *symbol);
    if (has_prefix(symbol->name, check_prefixes))
        table_slot(&survey->checks, symbol->start);
}

static bool is_instrumented(const struct module *module, const struct survey *survey,
                            uint64_t start, uint64_t end)
{
    struct bytes code = module_bytes(module, start);
    for (size_t at = 0; at + CALL_SIZE <= MIN(code.size, end - start); at++) {
        int32_t distance;
        memcpy(&distance, code.data + at + 1, sizeof distance);
        uint64_t callee = start + at + CALL_SIZE + (uint64_t)distance;
        if (code.data[at] == CALL && table_find(&survey->checks, callee))
            return true;
    }
    return false;
}

static bool is_programs_own(const struct module *module, const struct survey *survey,
                            const struct symbol *symbol)
{
    return strncmp(symbol->name, LIBFUZZER, strlen(LIBFUZZER)) == 0 &&
           (!survey->checks.count ||
            is_instrumented(module, survey, symbol->start, symbol->start + symbol->size));
}

static void index_runtimes(const struct module *module)
{
    symbol_list *spans = &module->symbols->runtimes;
    struct survey survey = {0};
    module->symbols->has_runtimes = true;
    symbols_each(module, note_symbol, &survey);
    array_sort(survey.known.items, survey.known.count, sizeof *survey.known.items);
    array_each (next, &survey.known) {
        if (is_programs_own(module, &survey, next))
            continue;
        struct symbol *last = spans->count ? &spans->items[spans->count - 1] : NULL;
        uint64_t end = last ? last->start + last->size : 0;
        bool joins =
            last && (next->start <= end || (next->start - end <= GAP_LIMIT &&
                                            !is_instrumented(module, &survey, end, next->start)));
        if (joins)
            last->size = MAX(end, next->start + next->size) - last->start;
        else
            array_push(spans, *next);
    }
    array_free(&survey.known);
    table_free(&survey.checks);
}

bool runtime_code_holds(const struct module *module, uint64_t address)
{
    if (!module->symbols->has_runtimes)
        index_runtimes(module);
    const symbol_list *spans = &module->symbols->runtimes;
    size_t rank = array_rank(spans->items, spans->count, sizeof *spans->items, address);
    return rank && address - spans->items[rank - 1].start < spans->items[rank - 1].size;
}
