/* Runs generated instruction sequences from random states, prints the state after each, and exits
 * with a checksum of them all.
 *
 *     sequences LIBRARY early|late|writable INPUT
 *
 * The library is loaded before the input is opened, after it, or after it and made writable. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    WORDS = 15 + 1 + 4 + 64, /* the registers but rsp, the flags, xmm0 and xmm1, and memory */
    FLAGS = 15,
    STATUS_FLAGS = 0x8d5,
    AUXILIARY_CARRY = 0x10, /* undefined after too many instructions to be worth following */
    ROUNDS = 6,
};

/* test_sequences.py writes this. A sequence loads `machine`, runs, and stores it again. */
struct generated {
    char *code, *code_end;
    uint64_t *machine;
    void (*sequences[])(void);
};

static uint64_t random_word(void)
{
    static const uint64_t edges[] = {0, 1, 2, 0x7f, 0x80000000, INT64_MAX, UINT64_MAX};
    uint64_t word = (uint64_t)mrand48() << 32 ^ (uint32_t)mrand48();
    return word % 3 ? word : edges[word / 3 % (sizeof edges / sizeof *edges)];
}

int main(int argc, char **argv)
{
    if (strcmp(argv[2], "early") == 0)
        dlopen(argv[1], RTLD_NOW);
    srand48(fgetc(fopen(argv[argc - 1], "r")));
    const struct generated *generated = dlsym(dlopen(argv[1], RTLD_NOW), "generated");
    if (strcmp(argv[2], "writable") == 0 &&
        mprotect(generated->code, generated->code_end - generated->code,
                 PROT_READ | PROT_WRITE | PROT_EXEC))
        abort();

    uint64_t *machine = generated->machine, sum = 0;
    for (int index = 0; generated->sequences[index]; index++)
        for (int round = 0; round < ROUNDS; round++) {
            for (int i = 0; i < WORDS; i++)
                machine[i] = random_word();
            machine[FLAGS] &= STATUS_FLAGS;
            generated->sequences[index]();
            machine[FLAGS] &= ~(uint64_t)AUXILIARY_CARRY;
            printf("sequence%d", index);
            for (int i = 0; i < WORDS; i++) {
                printf(" %lx", machine[i]);
                sum = sum * 31 + machine[i];
            }
            putchar('\n');
        }
    return (int)(sum % 61);
}
