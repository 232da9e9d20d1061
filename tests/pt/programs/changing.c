/* Has other code at its own addresses after it has read its input. */
#include "../../forkserver/programs/scenario.h"

int chooses(int value);
extern char second_test[];
__asm__(".text; .p2align 12; .globl chooses, second_test\n"
        "chooses: xor %eax, %eax; test $1, %edi; jz 1f; inc %eax\n"
        "1: test $2, %edi\n"
        "second_test: nop; nop; add $2, %eax; test $4, %edi; jz 2f; add $4, %eax\n"
        "2: ret");

static int choose_all(void)
{
    int sum = 0;
    for (int value = 0; value < 8; value++)
        sum += chooses(value);
    return sum;
}

SCENARIO(as_built)
{
    CHECK(choose_all() == 36);
}

SCENARIO(adds_a_branch)
{
    static const char skip_addition[] = {0x74, 0x03};
    CHECK(choose_all() == 36);
    CHECK(mprotect(chooses, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    memcpy(second_test, skip_addition, sizeof skip_addition);
    CHECK(mprotect(chooses, PAGE, PROT_READ | PROT_EXEC) == 0);
    CHECK(choose_all() == 28);
}

SCENARIO(stays_writable)
{
    CHECK(mprotect(chooses, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    CHECK(choose_all() == 36);
}

SCENARIO(calls_system)
{
    CHECK(system("exit 3") == 3 << 8); /* NOLINT(cert-env33-c) */
    CHECK(choose_all() == 36);
}

int main(int argc, char **argv)
{
    (void)argc;
    return scenario_main(argv[1]);
}
