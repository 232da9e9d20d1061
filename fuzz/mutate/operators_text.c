#include "fuzz/mutate/operators_text.h"

#include "fuzz/mutate/integer.h"
#include "fuzz/mutate/operators_value.h"

#define NUMBER_SEARCH 64  /* bytes in which to look for a digit */
#define WORD_LIMIT    32  /* bytes to either side */
#define PHRASE_LIMIT  160 /* bytes */

static inline bool is_word(uint8_t byte)
{
    return (unsigned)(byte | 0x20) - 'a' < 26 || (unsigned)byte - '0' < 10 || byte == '_';
}

static struct bytes whole(const struct editor *editor)
{
    return (struct bytes){editor->data, editor->size};
}

static size_t word_start(struct bytes text, size_t offset)
{
    size_t start = offset;
    while (start && offset - start < WORD_LIMIT && is_word(text.data[start]) &&
           is_word(text.data[start - 1]))
        start--;
    return start;
}

/* The end of the word at `start`; any other byte stands alone. */
static size_t word_end(struct bytes text, size_t start)
{
    size_t end = start + 1;
    while (end < text.size && end - start < 2 * WORD_LIMIT && is_word(text.data[start]) &&
           is_word(text.data[end]))
        end++;
    return end;
}

/* What closes that bracket or quote, or 0 if it is none. */
static uint8_t closing_mark(uint8_t open)
{
    switch (open) {
    case '(':
        return ')';
    case '[':
        return ']';
    case '{':
        return '}';
    case '<':
        return '>';
    case '"':
    case '\'':
        return open;
    default:
        return 0;
    }
}

/* The end of what the bracket or quote at `start` opens, or 0. */
static size_t group_end(struct bytes text, size_t start)
{
    uint8_t open = text.data[start];
    uint8_t close = closing_mark(open);
    size_t limit = MIN(text.size, start + PHRASE_LIMIT);
    for (size_t end = start + 1, depth = 1; close && end < limit; end++) {
        if (text.data[end] == close && !--depth)
            return end + 1;
        depth += text.data[end] == open;
    }
    return 0;
}

static struct bytes line_around(struct bytes text, size_t offset)
{
    size_t before = MIN(offset, PHRASE_LIMIT), after = MIN(text.size - offset, PHRASE_LIMIT);
    const uint8_t *middle = text.data + offset;
    const uint8_t *previous = memrchr(middle - before, '\n', before);
    const uint8_t *next = memchr(middle, '\n', after);
    const uint8_t *start = previous ? previous + 1 : middle - before;
    return (struct bytes){start, (size_t)((next ? next + 1 : middle + after) - start)};
}

/* A line, or some words and bracketed groups in a row, from text that is not empty. */
static struct bytes choose_phrase(struct editor *editor, struct bytes text)
{
    size_t offset = editor_below(editor, text.size);
    uint64_t random = rng_next(&editor->rng);
    if (random % 8 == 0)
        return line_around(text, offset);
    size_t start = word_start(text, offset), end = start;
    for (size_t parts = 1 + editor_below(editor, 2 << (random >> 8) % 3); parts && end < text.size;
         parts--) {
        size_t group = random & 24 ? group_end(text, end) : 0;
        end = group ? group : word_end(text, end);
    }
    return (struct bytes){text.data + start, end - start};
}

static struct bytes foreign_phrase(struct editor *editor)
{
    struct bytes source = editor_below(editor, 4) ? editor->donor : editor->seed;
    return source.size ? choose_phrase(editor, source) : source;
}

static uint64_t changed_number(struct editor *editor, uint64_t value)
{
    switch (editor_below(editor, 8)) {
    case 0:
        return value + 1 + editor_below(editor, 4);
    case 1:
        return value - 1 - editor_below(editor, 4);
    case 2:
        return value << (1 + editor_below(editor, 4));
    case 3:
        return value > 1 && editor_below(editor, 2) ? value / 2 : -value;
    case 4:
        return editor_below(editor, 256);
    case 5:
        return rng_next(&editor->rng) >> editor_below(editor, 64);
    default:
        return boundary_value(editor, (size_t)2 << editor_below(editor, 3));
    }
}

bool mutate_number(struct editor *editor)
{
    size_t start = editor_place(editor, 1);
    size_t limit = MIN(editor->size, start + NUMBER_SEARCH);
    while (start < limit && integer_digit(editor->data[start]) >= 10)
        start++;
    if (start == limit && (!editor->text || editor_below(editor, 2)))
        return false;
    if (start == limit) /* there is none: add one */
        start = editor_place(editor, 0);
    for (size_t back = 0; start && back < 8 && integer_digit(editor->data[start - 1]) < 10; back++)
        start--;

    unsigned base = start && (editor->data[start - 1] | 0x20) == 'x' ? 16 : 10;
    uint64_t value = 0;
    size_t length =
        integer_parse((struct bytes){editor->data + start, editor->size - start}, base, &value);
    uint8_t text[INTEGER_TEXT_LIMIT];
    size_t size =
        integer_format(text, changed_number(editor, value), base, editor->text ? 1 : length);
    if (!editor->text && size > length) /* moving the rest would break a binary format */
        return editor_replace(editor, start, length, (struct bytes){text + size - length, length});
    return editor_replace(editor, start, length, (struct bytes){text, size});
}

bool mutate_character(struct editor *editor)
{
    static const char marks[] = "\n\n\r\t   !\"\"#$%&''()*+,-./:;<=>?@[\\\\]^_`{|}~019aex";
    uint64_t random = rng_next(&editor->rng);
    uint8_t byte = random & 3 ? marks[editor_below(editor, sizeof marks - 1)]
                              : (uint8_t)(' ' + editor_below(editor, 95));
    size_t replaced = !editor->text || random & 4;
    return editor_replace(editor, editor_place(editor, replaced), replaced,
                          (struct bytes){&byte, 1});
}

/* Put a token in the place of a word, or before it as a word of its own. */
bool mutate_replace_word(struct editor *editor)
{
    struct bytes token = dictionary_pick(editor->dictionary, &editor->rng);
    size_t start = word_start(whole(editor), editor_place(editor, 1));
    if (!token.size || (!editor->text && !is_word(editor->data[start])))
        return false;
    if (!editor->text || editor_below(editor, 2))
        return editor_replace(editor, start, word_end(whole(editor), start) - start, token);

    uint8_t *place = editor_resize(editor, start, 0, token.size + 2);
    if (!place)
        return false;
    place[0] = place[token.size + 1] = ' ';
    memcpy(place + 1, token.data, token.size);
    return true;
}

bool mutate_delete_phrase(struct editor *editor)
{
    if (!editor->text)
        return false;
    struct bytes phrase = choose_phrase(editor, whole(editor));
    return editor_resize(editor, (size_t)(phrase.data - editor->data), phrase.size, 0);
}

/* Where the mutant has `byte`, from a random place on; or else just a word's start. */
static size_t find_like(struct editor *editor, uint8_t byte)
{
    size_t offset = editor_place(editor, 1);
    const uint8_t *found = memchr(editor->data + offset, byte, MIN(editor->size - offset, KIB));
    if (found && !is_word(byte) && editor_below(editor, 4))
        return (size_t)(found - editor->data);
    return word_start(whole(editor), offset);
}

bool mutate_insert_phrase(struct editor *editor)
{
    struct bytes phrase = editor->text ? foreign_phrase(editor) : (struct bytes){0};
    return phrase.size && editor_replace(editor, find_like(editor, phrase.data[0]), 0, phrase);
}

bool mutate_replace_phrase(struct editor *editor)
{
    struct bytes phrase = editor->text ? foreign_phrase(editor) : (struct bytes){0};
    if (!phrase.size)
        return false;
    size_t start = find_like(editor, phrase.data[0]);
    size_t end = group_end(whole(editor), start);
    return editor_replace(editor, start, (end ? end : word_end(whole(editor), start)) - start,
                          phrase);
}
