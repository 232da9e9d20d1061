/* main.c: finds the subcommand. */
#include <string.h>
#include <unistd.h>

#include "forkserver/command.h"
#include "tools/commands/commands.h"
#include "tools/text/say.h"
#include "util/alloc.h"

static const struct subcommand {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"status", cmd_status, "sum up a campaign and list its bugs"},
    {"report", cmd_report, "write a campaign's HTML report"},
    {"coverage", cmd_coverage, "show, export and compare what inputs cover"},
    {"run", cmd_run, "run inputs or stored bugs on the plain binary and explain crashes"},
    {"tmin", cmd_tmin, "shrink an input and keep its bug"},
    {"showmap", cmd_showmap, "list the edges that inputs take"},
    {"cmin", cmd_cmin, "shrink a corpus and keep its coverage"},
    {"inspect", cmd_inspect, "list a binary's functions, blocks and properties"},
    {"decode", cmd_decode, "list the edges of a raw Intel PT trace"},
    {"doctor", cmd_doctor, "check this machine and its Intel PT"},
};

static void print_commands(FILE *out)
{
    fputs("\nCommands (each has its own --help):\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-10s%s\n", commands[i].name, commands[i].summary);
}

/* A first word that is no command and no option has to be the target. */
static bool is_unknown(const char *word)
{
    if (*word == '-' || strchr(word, '/') || access(word, F_OK) == 0)
        return false;
    AUTO_FREE char *program = command_search_path(word);
    return !program;
}

static int dispatch(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < COUNT_OF(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    return argc > 1 && is_unknown(argv[1])
               ? say_failure("'%s' is neither a command nor a program on PATH. To fuzz, write "
                             "'slime-pt -- ./target @@'; 'slime-pt --help' lists the commands",
                             argv[1])
               : cmd_fuzz(argc, argv, print_commands);
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    if (fflush(stdout) || ferror(stdout))
        return say_failure("cannot write to standard output");
    return status;
}
