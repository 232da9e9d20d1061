/* Runs generated instruction sequences from random states, and prints the state after each. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    WORDS = 15 + 1 + 4 + 64, /* the registers but rsp, the flags, xmm0 and xmm1, and memory */
    FLAGS = 15,
    STATUS_FLAGS = 0x8d5,
    AUXILIARY_CARRY = 0x10, /* undefined after too many instructions to be worth following */
    ROUNDS = 6,
};

/* test_sequences.py writes these. A sequence loads `machine`, runs, and stores it again. */
uint64_t machine[WORDS];
extern void (*const sequences[])(void);

static uint64_t random_word(void)
{
    static const uint64_t edges[] = {0, 1, 2, 0x7f, 0x80000000, INT64_MAX, UINT64_MAX};
    uint64_t word = (uint64_t)mrand48() << 32 ^ (uint32_t)mrand48();
    return word % 3 ? word : edges[word / 3 % (sizeof edges / sizeof *edges)];
}

int main(int argc, char **argv)
{
    srand48(fgetc(fopen(argv[argc - 1], "r")));
    for (int index = 0; sequences[index]; index++)
        for (int round = 0; round < ROUNDS; round++) {
            for (int i = 0; i < WORDS; i++)
                machine[i] = random_word();
            machine[FLAGS] &= STATUS_FLAGS;
            sequences[index]();
            machine[FLAGS] &= ~(uint64_t)AUXILIARY_CARRY;
            printf("sequence%d", index);
            for (int i = 0; i < WORDS; i++)
                printf(" %lx", machine[i]);
            putchar('\n');
        }
    return 0;
}
