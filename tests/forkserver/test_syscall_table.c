#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "forkserver/common/syscall_table.h"
#include "tests/support/unit.h"

static void every_call_in_the_kernel_headers_is_classified(void **state)
{
    (void)state;
    FILE *macros = popen("echo '#include <asm/unistd.h>' | cc -E -dM -", "r");
    int calls = 0;
    char line[1024], name[64];
    for (long number; fgets(line, sizeof line, macros);) {
        if (sscanf(line, "#define __NR_%63s %ld", name, &number) != 2)
            continue;
        calls++;
        if (syscall_row(number)->effect == EFFECT_UNKNOWN)
            fail_msg("forkserver/common/syscall_table.c has no row for %s (%ld)", name, number);
    }
    assert_int_equal(pclose(macros), 0);
    assert_true(calls > 350);
}

static void no_call_is_left_to_its_request(void **state)
{
    (void)state;
    for (long number = -1; number <= SYSCALL_LIMIT; number++)
        assert_int_not_equal(syscall_effect(&(struct call){number}), EFFECT_REQUEST);
}

static void requests_are_told_apart(void **state)
{
    (void)state;
    const struct {
        struct call call;
        enum effect effect;
    } cases[] = {
        {{SYS_ioctl, {1, TCGETS}}, EFFECT_LOOKS},
        {{SYS_ioctl, {1, TCGETS2}}, EFFECT_LOOKS},
        {{SYS_ioctl, {1, (int)TCGETS2}}, EFFECT_LOOKS}, /* as musl passes it */
        {{SYS_ioctl, {1, TCSETS}}, EFFECT_LASTS},
        {{SYS_fcntl, {1, F_GET_SEALS}}, EFFECT_LOOKS},
        {{SYS_fcntl, {1, F_SETPIPE_SZ}}, EFFECT_OBJECT},
        {{SYS_fcntl, {1, F_SETLEASE}}, EFFECT_LASTS},
        {{SYS_prctl, {PR_GET_DUMPABLE}}, EFFECT_NONE},
        {{SYS_prctl, {PR_SET_SECCOMP}}, EFFECT_CONFINES},
        {{SYS_prctl, {PR_SET_KEEPCAPS}}, EFFECT_LASTS},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(syscall_effect(&cases[i].call), cases[i].effect);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_call_in_the_kernel_headers_is_classified),
        cmocka_unit_test(no_call_is_left_to_its_request),
        cmocka_unit_test(requests_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
