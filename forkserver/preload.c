#include "forkserver/preload.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>

#include "forkserver/procfs.h"
#include "forkserver/tracee.h"
#include "util/alloc.h"
#include "util/array.h"

#define VARIABLE        "LD_PRELOAD="
#define STACK_ALIGNMENT 16
#define CODE_SEGMENT_64 0x33

typedef ARRAY(uint64_t) stack_words;

/* The loader goes by the last such variable. The caller frees it. */
static char *preloads_of(pid_t pid)
{
    size_t size;
    AUTO_FREE char *environment = procfs_read(pid, "environ", &size);
    const char *value = "";
    for (const char *entry = environment; entry < environment + size; entry += strlen(entry) + 1)
        if (!strncmp(entry, VARIABLE, strlen(VARIABLE)))
            value = entry + strlen(VARIABLE);
    return alloc_format("%s", value);
}

void preload_find(pid_t pid, char path[PRELOAD_PATH_SIZE])
{
    AUTO_FREE char *all = preloads_of(pid);
    snprintf(path, PRELOAD_PATH_SIZE, "%.*s", (int)strcspn(all, ":"), all);
}

/* Add the next word at `stack` to those that have been read from there, and return it. */
static uint64_t read_word(pid_t tid, uint64_t stack, stack_words *words)
{
    uint64_t word = 0;
    tracee_read(tid, stack + words->count * sizeof word, &word, sizeof word);
    array_push(words, word);
    return word;
}

/* A new program's stack has a count, that many arguments, a zero, the environment, a zero, and the
 * auxiliary vector. All that moves down, to make room for one more pointer and its text. */
static void add_variable(pid_t tid, struct user_regs_struct registers, const char *variable)
{
    stack_words words = {0};
    for (uint64_t left = read_word(tid, registers.rsp, &words) + 1; left; left--)
        read_word(tid, registers.rsp, &words);
    while (read_word(tid, registers.rsp, &words))
        continue;
    size_t slot = words.count - 1;
    for (uint64_t type = AT_IGNORE; type != AT_NULL; read_word(tid, registers.rsp, &words))
        type = read_word(tid, registers.rsp, &words);

    size_t text_size = strlen(variable) + 1;
    uint64_t text = registers.rsp + words.count * sizeof(uint64_t) - text_size;
    array_push(&words, 0);
    memmove(words.items + slot + 1, words.items + slot, (words.count - slot - 1) * sizeof text);
    words.items[slot] = text;
    size_t size = words.count * sizeof text;
    registers.rsp = (text - size) / STACK_ALIGNMENT * STACK_ALIGNMENT;
    if (tracee_write(tid, registers.rsp, words.items, size) &&
        tracee_write(tid, text, variable, text_size))
        ptrace(PTRACE_SETREGS, tid, 0, &registers);
    array_free(&words);
}

void preload_keep(pid_t tid, const char *path)
{
    AUTO_FREE char *others = preloads_of(tid);
    struct user_regs_struct registers = tracee_registers(tid);
    if (strstr(others, path) || registers.cs != CODE_SEGMENT_64)
        return;
    AUTO_FREE char *variable = alloc_format(VARIABLE "%s:%s", path, others);
    add_variable(tid, registers, variable);
}
