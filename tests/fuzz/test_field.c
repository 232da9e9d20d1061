#include <string.h>

#include "fuzz/solve/field.h"
#include "tests/support/unit.h"

static struct comparison integers(uint8_t size, uint64_t left, uint64_t right)
{
    struct comparison record = {.kind = COMPARISON_INTEGER, .size = size};
    memcpy(record.left, &left, size);
    memcpy(record.right, &right, size);
    return record;
}

/* `input` made the operand `have` and its twin made `coloured`; `solved` should make `want`. */
static void solves(struct bytes input, const char *twin, uint8_t size, uint64_t have,
                   uint64_t coloured, uint64_t want, struct bytes solved)
{
    struct comparison record = integers(size, have, want), other = integers(size, coloured, want);
    struct sample sample = {input, (const uint8_t *)twin};
    struct goal goal = {&record, &other};
    struct field field;
    assert_true(field_locate(&sample, &goal, 0, &field, 1) ||
                field_locate_shifted(&sample, &goal, &field, 1));
    struct patch patch;
    assert_true(field_patch_integer(&field, size, want, &patch));
    uint8_t data[64 + PATCH_LIMIT];
    memcpy(data, input.data, input.size);
    assert_int_equal(patch_apply(&patch, data, input.size), solved.size);
    assert_memory_equal(data, solved.data, solved.size);
}

TEST(binary_integers)
{
    struct bytes zeros = TEXT("\0\0\0\0\0\0");
    const char *twin = "\x11\x22\x33\xc4\x55\x66";
    solves(zeros, twin, 1, 0, 0x55, 'A', TEXT("\0\0\0\0A\0"));
    solves(zeros, twin, 4, 0, 0x55c43322, 0x01020304, TEXT("\0\4\3\2\1\0"));
    solves(zeros, twin, 4, 0, 0x33c45566, 0x01020304, TEXT("\0\0\1\2\3\4"));
    solves(zeros, twin, 8, 0, 0x2233c4, 0x010203, TEXT("\0\1\2\3\0\0"));
    solves(zeros, twin, 4, 0, 0xffffc433, -2, TEXT("\0\0\xfe\xff\0\0"));
}

TEST(integers_changed_on_the_way)
{
    struct bytes zeros = TEXT("\0\0\0\0\0\0");
    const char *twin = "\x11\x22\x33\xc4\x55\x66";
    solves(zeros, twin, 4, 9, 0x55c4332b, 0x0102030d, TEXT("\0\4\3\2\1\0"));
    solves(zeros, twin, 4, -'a', 0xc4 - 'a', 2, TEXT("\0\0\0c\0\0"));
    solves(zeros, twin, 2, 0xffff, 0xddcc, 0xfefd, TEXT("\0\1\2\0\0\0"));
}

TEST(numbers_as_text)
{
    solves(TEXT("a=12,b=12;"), "a=47,b=85;", 4, 12, 85, 31337, TEXT("a=12,b=31337;"));
    solves(TEXT("x -300"), "x -411", 4, -300, -411, 7, TEXT("x 0007"));
    solves(TEXT("n 5"), "n 8", 8, 5, 8, -40, TEXT("n -40"));
    solves(TEXT("0x1F;"), "0x7C;", 4, 0x1f, 0x7c, 0xbeef, TEXT("0xbeef;"));
    solves(TEXT("20240517"), "31352628", 4, 5, 26, 12, TEXT("20241217"));
}

TEST(a_sign_that_parts_two_numbers_stays)
{
    solves(TEXT("48-999"), "48-123", 4, -999, -123, 9136245, TEXT("48+9136245"));
    solves(TEXT("48+999"), "48+123", 4, 999, 123, -5, TEXT("48-5"));
    solves(TEXT("48+999"), "48+123", 4, 999, 123, 5, TEXT("48+005"));
}

TEST(a_field_too_narrow_is_not_found)
{
    struct comparison record = integers(4, 'a', 0x1234);
    struct sample sample = {TEXT("-a-"), (const uint8_t *)"-a-"};
    struct field field;
    assert_false(field_locate(&sample, &(struct goal){&record, &record}, 0, &field, 1));
}

TEST(strings_in_either_case_and_at_the_end)
{
    struct comparison record = {
        .kind = COMPARISON_MEMORY, .size = 32, .left = "key", .right = "get"};
    struct goal goal = {&record, &record, true};
    const struct {
        struct bytes input;
        size_t hint, offset, length;
    } rows[] = {{TEXT("ge GET x"), 0, 3, 3}, {TEXT("get get "), 2, 4, 3}, {TEXT("ge ge"), 0, 3, 2}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct sample sample = {rows[i].input, rows[i].input.data};
        struct field field;
        assert_true(field_locate(&sample, &goal, rows[i].hint, &field, 1));
        assert_int_equal(field.offset, rows[i].offset);
        assert_int_equal(field.length, rows[i].length);
    }
    uint8_t data[5 + PATCH_LIMIT] = "ge ge";
    struct patch patch = patch_overwrite(5, 3, goal_wanted_string(&goal));
    assert_int_equal(patch_apply(&patch, data, 5), 6);
    assert_memory_equal(data, "ge key", 6);
}

TEST(an_empty_string_is_found_by_its_twin)
{
    struct comparison record = {.kind = COMPARISON_MEMORY, .size = 32, .left = "\0junk"};
    struct comparison twin = {.kind = COMPARISON_MEMORY, .size = 32, .left = "wxyz"};
    struct sample sample = {TEXT("\0\0\0\0\0\0"), (const uint8_t *)"uvwxyz"};
    struct field field;
    assert_true(field_locate(&sample, &(struct goal){&record, &twin}, 0, &field, 1));
    assert_int_equal(field.offset, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(binary_integers),
        cmocka_unit_test(integers_changed_on_the_way),
        cmocka_unit_test(numbers_as_text),
        cmocka_unit_test(a_sign_that_parts_two_numbers_stays),
        cmocka_unit_test(a_field_too_narrow_is_not_found),
        cmocka_unit_test(strings_in_either_case_and_at_the_end),
        cmocka_unit_test(an_empty_string_is_found_by_its_twin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
