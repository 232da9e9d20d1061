/* commands.h: the subcommands, one file each. To add one, declare it here and give it a row in
 * main.c. `argv[0]` is its name, and it returns the exit status: 1 for a usage or fatal error. */
#pragma once
#include <stdio.h>

/* The command without a name; `argv` is all of main's. `print_commands` ends its --help. */
int cmd_fuzz(int argc, char **argv, void (*print_commands)(FILE *out));

int cmd_run(int argc, char **argv);
int cmd_tmin(int argc, char **argv);
int cmd_cmin(int argc, char **argv);

int cmd_showmap(int argc, char **argv);
int cmd_inspect(int argc, char **argv);
int cmd_decode(int argc, char **argv);
int cmd_doctor(int argc, char **argv);
int cmd_status(int argc, char **argv);
int cmd_report(int argc, char **argv);
int cmd_coverage(int argc, char **argv);
