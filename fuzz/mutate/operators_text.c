/* operators_text.c: changes that respect numbers, words and brackets. Binary formats hold text too,
 * so some apply to any sketch. */
#include "fuzz/mutate/integer.h"
#include "fuzz/mutate/operators.h"

#define NUMBER_SEARCH 64  /* bytes in which to look for a digit */
#define WORD_LIMIT    32  /* bytes to either side */
#define PHRASE_LIMIT  160 /* bytes */

static inline bool is_word(uint8_t byte)
{
    return (unsigned)(byte | 0x20) - 'a' < 26 || (unsigned)byte - '0' < 10 || byte == '_';
}

static struct bytes whole(const struct sketch *sketch)
{
    return (struct bytes){sketch->data, sketch->size};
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

/* The end of what the bracket or quote at `start` opens, or 0. */
static size_t group_end(struct bytes text, size_t start)
{
    uint8_t open = text.data[start];
    uint8_t close = open == '('                                 ? ')'
                    : open == '[' || open == '{' || open == '<' ? open + 2
                    : open == '"' || open == '\''               ? open
                                                                : 0;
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
static struct bytes choose_phrase(struct sketch *sketch, struct bytes text)
{
    size_t offset = sketch_below(sketch, text.size);
    uint64_t random = rng_next(&sketch->rng);
    if (random % 8 == 0)
        return line_around(text, offset);
    size_t start = word_start(text, offset), end = start;
    for (size_t parts = 1 + sketch_below(sketch, 2 << (random >> 8) % 3); parts && end < text.size;
         parts--) {
        size_t group = random & 24 ? group_end(text, end) : 0;
        end = group ? group : word_end(text, end);
    }
    return (struct bytes){text.data + start, end - start};
}

static struct bytes foreign_phrase(struct sketch *sketch)
{
    struct bytes source = sketch_below(sketch, 4) ? sketch->donor : sketch->seed;
    return source.size ? choose_phrase(sketch, source) : source;
}

static uint64_t changed_number(struct sketch *sketch, uint64_t value)
{
    switch (sketch_below(sketch, 8)) {
    case 0:
        return value + 1 + sketch_below(sketch, 4);
    case 1:
        return value - 1 - sketch_below(sketch, 4);
    case 2:
        return value << (1 + sketch_below(sketch, 4));
    case 3:
        return value > 1 && sketch_below(sketch, 2) ? value / 2 : -value;
    case 4:
        return sketch_below(sketch, 256);
    case 5:
        return rng_next(&sketch->rng) >> sketch_below(sketch, 64);
    default:
        return sketch_boundary(sketch, (size_t)2 << sketch_below(sketch, 3));
    }
}

bool mutate_number(struct sketch *sketch)
{
    size_t start = sketch_place(sketch, 1);
    size_t limit = MIN(sketch->size, start + NUMBER_SEARCH);
    while (start < limit && integer_digit(sketch->data[start]) >= 10)
        start++;
    if (start == limit && (!sketch->text || sketch_below(sketch, 2)))
        return false;
    if (start == limit) /* there is none: add one */
        start = sketch_place(sketch, 0);
    for (size_t back = 0; start && back < 8 && integer_digit(sketch->data[start - 1]) < 10; back++)
        start--;

    unsigned base = start && (sketch->data[start - 1] | 0x20) == 'x' ? 16 : 10;
    uint64_t value = 0;
    size_t length =
        integer_parse((struct bytes){sketch->data + start, sketch->size - start}, base, &value);
    uint8_t text[INTEGER_TEXT_LIMIT];
    size_t size =
        integer_format(text, changed_number(sketch, value), base, sketch->text ? 1 : length);
    if (!sketch->text && size > length) /* moving the rest would break a binary format */
        return sketch_replace(sketch, start, length, (struct bytes){text + size - length, length});
    return sketch_replace(sketch, start, length, (struct bytes){text, size});
}

bool mutate_character(struct sketch *sketch)
{
    static const char marks[] = "\n\n\r\t   !\"\"#$%&''()*+,-./:;<=>?@[\\\\]^_`{|}~019aex";
    uint64_t random = rng_next(&sketch->rng);
    uint8_t byte = random & 3 ? marks[sketch_below(sketch, sizeof marks - 1)]
                              : (uint8_t)(' ' + sketch_below(sketch, 95));
    size_t replaced = !sketch->text || random & 4;
    return sketch_replace(sketch, sketch_place(sketch, replaced), replaced,
                          (struct bytes){&byte, 1});
}

/* Put a token in the place of a word, or before it as a word of its own. */
bool mutate_replace_word(struct sketch *sketch)
{
    struct bytes token = dictionary_pick(sketch->dictionary, &sketch->rng);
    size_t start = word_start(whole(sketch), sketch_place(sketch, 1));
    if (!token.size || (!sketch->text && !is_word(sketch->data[start])))
        return false;
    if (!sketch->text || sketch_below(sketch, 2))
        return sketch_replace(sketch, start, word_end(whole(sketch), start) - start, token);

    uint8_t *place = sketch_resize(sketch, start, 0, token.size + 2);
    if (!place)
        return false;
    place[0] = place[token.size + 1] = ' ';
    return memcpy(place + 1, token.data, token.size);
}

bool mutate_delete_phrase(struct sketch *sketch)
{
    if (!sketch->text)
        return false;
    struct bytes phrase = choose_phrase(sketch, whole(sketch));
    return sketch_resize(sketch, (size_t)(phrase.data - sketch->data), phrase.size, 0);
}

/* Where the sketch has `byte`, from a random place on; or else just a word's start. */
static size_t find_like(struct sketch *sketch, uint8_t byte)
{
    size_t offset = sketch_place(sketch, 1);
    const uint8_t *found = memchr(sketch->data + offset, byte, MIN(sketch->size - offset, KIB));
    if (found && !is_word(byte) && sketch_below(sketch, 4))
        return (size_t)(found - sketch->data);
    return word_start(whole(sketch), offset);
}

bool mutate_insert_phrase(struct sketch *sketch)
{
    struct bytes phrase = sketch->text ? foreign_phrase(sketch) : (struct bytes){0};
    return phrase.size && sketch_replace(sketch, find_like(sketch, phrase.data[0]), 0, phrase);
}

bool mutate_replace_phrase(struct sketch *sketch)
{
    struct bytes phrase = sketch->text ? foreign_phrase(sketch) : (struct bytes){0};
    if (!phrase.size)
        return false;
    size_t start = find_like(sketch, phrase.data[0]);
    size_t end = group_end(whole(sketch), start);
    return sketch_replace(sketch, start, (end ? end : word_end(whole(sketch), start)) - start,
                          phrase);
}
