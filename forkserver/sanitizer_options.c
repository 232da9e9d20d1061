#include "forkserver/sanitizer_options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Any sanitizer may read the last two after its own, for the options that they all have. */
#define FIRST_SHARED 3
const char *const sanitizer_variables[SANITIZER_VARIABLES] = {
    "ASAN_OPTIONS", "MSAN_OPTIONS", "TSAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS"};

static const char *const defaults[] = {"allocator_may_return_null=1",
                                       "detect_odr_violation=0",
                                       "detect_stack_use_after_return=0",
                                       "verify_asan_link_order=0",
                                       "handle_segv=0",
                                       "handle_sigbus=0",
                                       "handle_abort=0",
                                       "handle_sigfpe=0",
                                       "handle_sigill=0",
                                       "print_stacktrace=1",
                                       "allow_addr2line=1"};

/* These change only how a report reads. */
static const char brief[] = "symbolize=0:malloc_context_size=0:stack_trace_format=DEFAULT:";

/* LeakSanitizer cannot run under ptrace, and so is off but for a run that is let go. */
static const char leaks[] = ":detect_leaks=1:leak_check_at_exit=1:malloc_context_size=30";

/* What it takes for every report to end in a signal, and to be understood. */
static const char required[] = "halt_on_error=1:abort_on_error=1:sleep_before_dying=0:"
                               "detect_leaks=0:print_summary=1:report_error_type=1:"
                               "log_path=stderr:color=never";

static bool any_sets(const char *const own[SANITIZER_VARIABLES], const char *option)
{
    size_t length = strcspn(option, "=") + 1;
    for (size_t i = 0; i < SANITIZER_VARIABLES; i++)
        if (memmem(own[i], strlen(own[i]), option, length))
            return true;
    return false;
}

/* The last mention of an option wins. */
char *sanitizer_options_entry(size_t which, const char *const own[SANITIZER_VARIABLES],
                              const struct target *target)
{
    char *entry = NULL;
    size_t size;
    FILE *out = open_memstream(&entry, &size);
    if (!out)
        abort();
    fprintf(out, "%s=", sanitizer_variables[which]);
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        if (which < FIRST_SHARED || !any_sets(own, defaults[i]))
            fprintf(out, "%s:", defaults[i]);
    fprintf(out, "%s:%s%s%s", own[which], target->symbolizes ? "" : brief, required,
            target->finds_leaks ? leaks : "");
    fclose(out);
    return entry;
}
