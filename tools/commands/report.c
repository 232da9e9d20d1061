/* report.c: `slime-pt report`, which writes a campaign's HTML page. */
#include "tools/report/report.h"
#include "tools/commands/commands.h"
#include "tools/options/options.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/text.h"
#include "util/text_file.h"

static int save(const struct overview *overview, const char *directory)
{
    struct text_file page;
    struct error error;
    report_print(text_file_open(&page), overview);
    if (text_file_save(&page, directory, "report.html", &error))
        return say_failure("%s; with --stdout you can put the page elsewhere", error.message);
    AUTO_FREE char *path = alloc_format("%s/report.html", directory);
    AUTO_FREE char *shown = text_shell_word(path);
    printf("Wrote %s\n", shown);
    return 0;
}

int cmd_report(int argc, char **argv)
{
    bool to_stdout = false;
    const struct flag flags[] = {
        {0, "stdout", NULL, "print the page instead", flag_switch, &to_stdout},
        {0},
    };
    const struct usage usage = {
        .command = "report",
        .synopsis = "[options] [DIR]",
        .about = "Writes DIR/report.html: one self-contained page with the campaign's bugs, its\n"
                 "coverage and where it is stuck. DIR is " DEFAULT_OUTPUT " by default.",
        .groups = {{"Options", flags}},
        .optional_operands = 1,
    };
    const char *directory = options_parse(&usage, argc, argv).words[0];
    directory = directory ? directory : DEFAULT_OUTPUT;

    struct overview overview = {0};
    struct error error;
    if (overview_read(&overview, directory, &error))
        return say_error(&error);
    int status = 0;
    if (to_stdout)
        report_print(stdout, &overview);
    else
        status = save(&overview, directory);
    overview_free(&overview);
    return status;
}
