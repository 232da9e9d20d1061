/* Seeded damage to ELF files, through the entry point that libFuzzer uses. */
#include "tests/props/fuzz_module.h"
#include "tests/props/vectors.h"
#include "tests/support/unit.h"
#include "util/alloc.h"
#include "util/file.h"
#include "util/rng.h"

#define ROUNDS 400

static void damage_build(const char *build)
{
    struct program *program = program_create(NULL);
    AUTO_FREE char *whole = NULL;
    size_t size;
    struct error error;
    assert_int_equal(file_read(vectors_open(program, build)->path, MIB, &whole, &size, &error), 0);
    program_destroy(program);

    struct rng rng = {1};
    size_t opened = 0;
    for (int round = 0; round < ROUNDS; round++) {
        size_t kept = round % 4 ? size : 1 + rng_below(&rng, size);
        AUTO_FREE uint8_t *data = alloc_copy(whole, kept);
        for (uint64_t left = rng_below(&rng, 64); left; left--)
            data[rng_below(&rng, kept)] = (uint8_t)rng_next(&rng);
        opened += fuzz_module_analyse((struct bytes){data, kept});
    }
    assert_in_range(opened, ROUNDS / 4, ROUNDS - 1);
}

TEST(damaged_files_are_analysed_or_refused)
{
    damage_build("pie");
    damage_build("fixed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(damaged_files_are_analysed_or_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
