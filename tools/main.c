/* main.c: finds the subcommand. */
#include <string.h>

#include "tools/commands.h"
#include "tools/say.h"

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"status", cmd_status, "sum up a campaign and list its bugs"},
    {"report", cmd_report, "write a campaign's HTML report"},
    {"run", cmd_run, "run one input on the plain binary and explain a crash"},
    {"tmin", cmd_tmin, "shrink an input and keep its bug"},
    {"showmap", cmd_showmap, "list the edges that inputs take"},
    {"cmin", cmd_cmin, "shrink a corpus and keep its coverage"},
    {"inspect", cmd_inspect, "list a binary's functions, blocks and properties"},
    {"decode", cmd_decode, "list the edges of a raw Intel PT trace"},
    {"doctor", cmd_doctor, "check this machine and its Intel PT"},
};

void commands_print(FILE *out)
{
    fputs("\nCommands (each has its own --help):\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-10s%s\n", commands[i].name, commands[i].summary);
}

static int dispatch(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < COUNT_OF(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    return cmd_fuzz(argc, argv);
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    if (fflush(stdout) || ferror(stdout))
        return say_failure("cannot write to standard output");
    return status;
}
