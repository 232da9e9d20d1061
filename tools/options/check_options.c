#include "tools/options/check_options.h"

#include <errno.h>
#include <string.h>

#include "fuzz/crash/check_names.h"
#include "tools/options/harness_settings.h"

#define ID_DIGITS 16

static int parse_kinds(const struct flag *flag, const char *text, struct error *error)
{
    check_set kinds = check_names_parse(text);
    *(check_set *)flag->value |= kinds;
    return kinds ? 0 : error_set(error, -EINVAL, "expected some of " CHECK_NAMES);
}

static int parse_ids(const struct flag *flag, const char *text, struct error *error)
{
    struct check_options *options = flag->value;
    for (;; text += ID_DIGITS + 1) {
        if (strspn(text, "0123456789abcdef") != ID_DIGITS || !strchr(",", text[ID_DIGITS]))
            return error_set(error, -EINVAL,
                             "expected a bug's ID, the 16 digits that name its folder");
        array_push(&options->ignored, strtoull(text, NULL, 16));
        if (!text[ID_DIGITS])
            return 0;
    }
}

struct flag_group check_options_group(struct check_options *options)
{
    *options = (struct check_options){
        .flags = {
            {0, "no-heap-check", NULL, "do not look for any silent memory errors", flag_switch,
             &options->none},
            {0, "no-check", "KIND,...", "skip heap, stack, global, uninitialized or leak",
             parse_kinds, &options->off},
            {0, "leaks", NULL, "report leaks, as is the default in a harness", flag_switch,
             &options->leaks},
            {0, "ignore", "ID,...", "do not report these known bugs, or fail for them", parse_ids,
             options},
        }};
    return (struct flag_group){"Memory checks", options->flags};
}

check_set check_options_choose(const struct check_options *options, const struct target *target)
{
    check_set wanted =
        CHECKS_USUAL | (options->leaks || harness_settings_want_leaks(target) ? CHECK_LEAK : 0);
    return options->none ? 0 : wanted & ~options->off;
}

struct bug_ids check_options_ignored(const struct check_options *options)
{
    return (struct bug_ids){options->ignored.items, options->ignored.count};
}

void check_options_free(struct check_options *options)
{
    array_free(&options->ignored);
}
