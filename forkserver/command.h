/* command.h: turns the user's description of a target into what execve() needs. */
#pragma once
#include "forkserver/target.h"
#include "props/module.h"
#include "props/program.h"

/* Owns its strings. */
typedef ARRAY(char *) string_list;
void string_list_free(string_list *list);

struct command {
    char *program;         /* a path with a slash in it */
    string_list arguments; /* with any @@ still in place */
    string_list environment;
    bool reads_stdin; /* the input is descriptor 0 */
    bool is_hosted;   /* the target is a library, and the program is its host (caller/host.c) */
};

/* The program of this name on PATH, or NULL. The caller frees it. */
char *command_search_path(const char *name);

/* Find the command's program or library, and check that it can run here. `*program` is to be freed
 * even on failure. */
int command_examine(const struct target *target, char **program, enum program_kind *kind,
                    struct error *error);

/* Whether `test` holds for that file, or for any that `program` has seen so far. */
bool command_any_module(const struct target *target, const struct program *program,
                        bool (*test)(const struct module *module));

/* As command_examine(), with all that it takes to start it. `command` is to be freed even on
 * failure. */
int command_prepare(struct command *command, const struct target *target, struct error *error);
void command_free(struct command *command);
