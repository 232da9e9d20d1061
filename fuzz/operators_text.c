/* operators_text.c: changes that respect numbers, words and brackets. Binary formats hold text too,
 * so some apply to any draft. */
#include "fuzz/integer.h"
#include "fuzz/operators.h"

#define NUMBER_SEARCH 64  /* bytes in which to look for a digit */
#define WORD_LIMIT    32  /* bytes to either side */
#define PHRASE_LIMIT  160 /* bytes */

static inline bool is_word(uint8_t byte)
{
    return (unsigned)(byte | 0x20) - 'a' < 26 || (unsigned)byte - '0' < 10 || byte == '_';
}

static struct bytes whole(const struct draft *draft)
{
    return (struct bytes){draft->data, draft->size};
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
static struct bytes choose_phrase(struct draft *draft, struct bytes text)
{
    size_t offset = draft_below(draft, text.size);
    uint64_t random = rng_next(&draft->rng);
    if (random % 8 == 0)
        return line_around(text, offset);
    size_t start = word_start(text, offset), end = start;
    for (size_t parts = 1 + draft_below(draft, 2 << (random >> 8) % 3); parts && end < text.size;
         parts--) {
        size_t group = random & 24 ? group_end(text, end) : 0;
        end = group ? group : word_end(text, end);
    }
    return (struct bytes){text.data + start, end - start};
}

static struct bytes foreign_phrase(struct draft *draft)
{
    struct bytes source = draft_below(draft, 4) ? draft->donor : draft->seed;
    return source.size ? choose_phrase(draft, source) : source;
}

static uint64_t changed_number(struct draft *draft, uint64_t value)
{
    switch (draft_below(draft, 8)) {
    case 0:
        return value + 1 + draft_below(draft, 4);
    case 1:
        return value - 1 - draft_below(draft, 4);
    case 2:
        return value << (1 + draft_below(draft, 4));
    case 3:
        return value > 1 && draft_below(draft, 2) ? value / 2 : -value;
    case 4:
        return draft_below(draft, 256);
    case 5:
        return rng_next(&draft->rng) >> draft_below(draft, 64);
    default:
        return draft_boundary(draft, (size_t)2 << draft_below(draft, 3));
    }
}

bool mutate_number(struct draft *draft)
{
    size_t start = draft_place(draft, 1);
    size_t limit = MIN(draft->size, start + NUMBER_SEARCH);
    while (start < limit && integer_digit(draft->data[start]) >= 10)
        start++;
    if (start == limit && (!draft->text || draft_below(draft, 2)))
        return false;
    if (start == limit) /* there is none: add one */
        start = draft_place(draft, 0);
    for (size_t back = 0; start && back < 8 && integer_digit(draft->data[start - 1]) < 10; back++)
        start--;

    unsigned base = start && (draft->data[start - 1] | 0x20) == 'x' ? 16 : 10;
    uint64_t value = 0;
    size_t length =
        integer_parse((struct bytes){draft->data + start, draft->size - start}, base, &value);
    uint8_t text[INTEGER_TEXT_LIMIT];
    size_t size =
        integer_format(text, changed_number(draft, value), base, draft->text ? 1 : length);
    if (!draft->text && size > length) /* moving the rest would break a binary format */
        return draft_replace(draft, start, length, (struct bytes){text + size - length, length});
    return draft_replace(draft, start, length, (struct bytes){text, size});
}

bool mutate_character(struct draft *draft)
{
    static const char marks[] = "\n\n\r\t   !\"\"#$%&''()*+,-./:;<=>?@[\\\\]^_`{|}~019aex";
    uint64_t random = rng_next(&draft->rng);
    uint8_t byte = random & 3 ? marks[draft_below(draft, sizeof marks - 1)]
                              : (uint8_t)(' ' + draft_below(draft, 95));
    size_t replaced = !draft->text || random & 4;
    return draft_replace(draft, draft_place(draft, replaced), replaced, (struct bytes){&byte, 1});
}

/* Put a token in the place of a word, or before it as a word of its own. */
bool mutate_replace_word(struct draft *draft)
{
    struct bytes token = dictionary_pick(draft->dictionary, &draft->rng);
    size_t start = word_start(whole(draft), draft_place(draft, 1));
    if (!token.size || (!draft->text && !is_word(draft->data[start])))
        return false;
    if (!draft->text || draft_below(draft, 2))
        return draft_replace(draft, start, word_end(whole(draft), start) - start, token);

    uint8_t *place = draft_resize(draft, start, 0, token.size + 2);
    if (!place)
        return false;
    place[0] = place[token.size + 1] = ' ';
    return memcpy(place + 1, token.data, token.size);
}

bool mutate_delete_phrase(struct draft *draft)
{
    if (!draft->text)
        return false;
    struct bytes phrase = choose_phrase(draft, whole(draft));
    return draft_resize(draft, (size_t)(phrase.data - draft->data), phrase.size, 0);
}

/* Where the draft has `byte`, from a random place on; or else just a word's start. */
static size_t find_like(struct draft *draft, uint8_t byte)
{
    size_t offset = draft_place(draft, 1);
    const uint8_t *found = memchr(draft->data + offset, byte, MIN(draft->size - offset, KIB));
    if (found && !is_word(byte) && draft_below(draft, 4))
        return (size_t)(found - draft->data);
    return word_start(whole(draft), offset);
}

bool mutate_insert_phrase(struct draft *draft)
{
    struct bytes phrase = draft->text ? foreign_phrase(draft) : (struct bytes){0};
    return phrase.size && draft_replace(draft, find_like(draft, phrase.data[0]), 0, phrase);
}

bool mutate_replace_phrase(struct draft *draft)
{
    struct bytes phrase = draft->text ? foreign_phrase(draft) : (struct bytes){0};
    if (!phrase.size)
        return false;
    size_t start = find_like(draft, phrase.data[0]);
    size_t end = group_end(whole(draft), start);
    return draft_replace(draft, start, (end ? end : word_end(whole(draft), start)) - start, phrase);
}
