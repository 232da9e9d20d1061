#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "fuzz/mutate/dictionary.h"
#include "tests/support/remove_tree.h"
#include "tests/support/unit.h"
#include "util/alloc.h"
#include "util/file.h"

struct reader {
    struct dictionary dictionary;
    char said[4096];
};

static void record(void *context, const char *line)
{
    struct reader *reader = context;
    size_t used = strlen(reader->said);
    snprintf(reader->said + used, sizeof reader->said - used, "%s\n", line);
}

static size_t parse(struct reader *reader, struct bytes text, unsigned long level)
{
    return dictionary_parse(&reader->dictionary, text, "d", level, &(struct notes){record, reader});
}

/* Checks the user's tokens, each followed by a bar, and empties the dictionary. */
static void expect(struct reader *reader, struct bytes joined)
{
    size_t at = 0;
    array_each (token, &reader->dictionary.tokens[TOKEN_USER]) {
        assert_true(at + token->size < joined.size);
        assert_memory_equal(reader->dictionary.text.items + token->offset, joined.data + at,
                            token->size);
        at += token->size;
        assert_int_equal(joined.data[at++], '|');
    }
    assert_int_equal(at, joined.size);
    dictionary_free(&reader->dictionary);
}

TEST(every_form_of_line)
{
    struct reader reader = {0};
    struct bytes text = TEXT("\xef\xbb\xbf\"bare\"\r\n\r\n  # note\r\nname_1 = \"a b\" \r"
                             "deep@2=\"two\"\nitem[3]=\"\\x00\\xFf\\\\\\\"\"\n\"bare\"\n\"é\"");
    assert_int_equal(parse(&reader, text, 1), 6);
    expect(&reader, TEXT("bare|a b|\0\xff\\\"|é|"));
    parse(&reader, text, 2);
    expect(&reader, TEXT("bare|a b|two|\0\xff\\\"|é|"));
    assert_string_equal(reader.said, "");
}

TEST(escapes_for_line_ends_and_tabs)
{
    struct reader reader = {0};
    assert_int_equal(parse(&reader, TEXT("\"\\r\\n\"\ntab=\"\\t;\"\n\"\\\\n\"\n"), 0), 3);
    expect(&reader, TEXT("\r\n|\t;|\\n|"));
    assert_string_equal(reader.said, "");
}

TEST(bare_tokens_are_taken_as_they_stand)
{
    struct reader reader = {0};
    struct bytes text =
        TEXT("\xef\xbb\xbf!=\r\n\r\n# note\n  <=> \t\n[]=\n===\nname=\n-@\na@2\n\\n\né");
    assert_int_equal(parse(&reader, text, 0), 9);
    expect(&reader, TEXT("!=|<=>|[]=|===|name=|-@|a@2|\\n|é|"));
    assert_string_equal(reader.said, "");

    assert_int_equal(parse(&reader, TEXT("\"quoted\"\nbare\nmore\n"), 0), 3);
    expect(&reader, TEXT("quoted|bare|more|"));
    assert_non_null(strstr(reader.said, "d, line 2 has no quotes"));
}

TEST(bad_lines_are_named_and_skipped)
{
    struct reader reader = {0};
    AUTO_FREE char *text = alloc_format(
        "two words\r\n\"ok\"\r\n\"\\q\"\n\"\\x4\"\n\"open\n\"\"\n\"%0129d\"\n\"a\\\"\n\"\n"
        "name=token\nname@1=token\nshut\"\n\177ELF\n%0129d",
        0, 0);
    assert_int_equal(parse(&reader, (struct bytes){(uint8_t *)text, strlen(text)}, 0), 1);
    expect(&reader, TEXT("ok|"));
    for (int line = 1; line <= 14; line++) {
        AUTO_FREE char *place = alloc_format("d, line %d: ", line);
        assert_int_equal(strstr(reader.said, place) != NULL, line != 2);
    }
}

TEST(files_levels_and_directories)
{
    char root[] = "/tmp/slime dictionary XXXXXX";
    assert_non_null(mkdtemp(root));
    AUTO_FREE char *file = alloc_format("%s/a@b", root), *levelled = alloc_format("%s@1", file);
    AUTO_FREE char *wrong = alloc_format("%s@1", root);
    struct reader reader = {0};
    struct dictionary *dictionary = &reader.dictionary;
    struct notes notes = {record, &reader};
    struct error error;

    assert_int_equal(dictionary_load(dictionary, file, &notes, &error), -ENOENT);
    assert_int_equal(dictionary_load(dictionary, root, &notes, &error), -EINVAL);
    assert_int_equal(file_write(file, TEXT("x@1=\"y\""), &error), 0);
    assert_int_equal(dictionary_load(dictionary, file, &notes, &error), 0);
    expect(&reader, TEXT(""));
    assert_int_equal(dictionary_load(dictionary, levelled, &notes, &error), 0);
    assert_int_equal(dictionary_load(dictionary, root, &notes, &error), 0);
    expect(&reader, TEXT("y|x@1=\"y\"|"));
    assert_int_equal(dictionary_load(dictionary, wrong, &notes, &error), -EINVAL);

    assert_int_equal(file_write(file, TEXT("\xff\xfe\"\0w\0\"\0\r\0\n\0"), &error), 0);
    assert_int_equal(dictionary_load(dictionary, file, &notes, &error), 0);
    expect(&reader, TEXT("w|"));
    assert_int_equal(file_write(file, TEXT("\xff\xfew\0\xe9\0"), &error), 0);
    assert_int_equal(dictionary_load(dictionary, file, &notes, &error), -EINVAL);
    assert_int_equal(file_write(file, TEXT("# nothing\n"), &error), 0);
    assert_int_equal(dictionary_load(dictionary, file, &notes, &error), -EINVAL);
    file_remove_tree(root);
}

TEST(random_text_gives_only_sound_tokens)
{
    static const char alphabet[] = "\"\"\"\"\\x0a@=[]#\n\n\r \xff";
    struct rng rng = {1};
    struct reader reader = {0};
    for (unsigned round = 0; round < 20000; round++) {
        size_t size = rng_below(&rng, 24);
        AUTO_FREE uint8_t *text = alloc_zeroed(size, 1);
        for (size_t i = 0; i < size; i++)
            text[i] = alphabet[rng_below(&rng, sizeof alphabet)];
        parse(&reader, (struct bytes){text, size}, 3);
    }
    assert_true(reader.dictionary.tokens[TOKEN_USER].count > 100);
    for (unsigned i = 0; i < 1000; i++)
        assert_in_range(dictionary_pick(&reader.dictionary, &rng).size, 1, 23);
    dictionary_free(&reader.dictionary);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_line),
        cmocka_unit_test(escapes_for_line_ends_and_tabs),
        cmocka_unit_test(bare_tokens_are_taken_as_they_stand),
        cmocka_unit_test(bad_lines_are_named_and_skipped),
        cmocka_unit_test(files_levels_and_directories),
        cmocka_unit_test(random_text_gives_only_sound_tokens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
