#include "fuzz/solve/field.h"

#include <ctype.h>

#include "fuzz/mutate/integer.h"

#define SCAN_LIMIT   (16 * KIB) /* bytes, for the searches that look at each one */
#define FALSE_STARTS 512        /* places that agree with only one of the two runs */
#define SURE_MATCH   4          /* bytes */

struct search {
    const struct sample *sample;
    size_t size;              /* of the operand */
    uint64_t value, coloured; /* the operand in each run, if it is an integer */
    size_t hint;
    struct field *fields;
    size_t count, limit;
};

uint64_t goal_have(const struct goal *goal)
{
    return integer_load(operand_have(goal->record, goal->swapped), goal->record->size, false);
}

uint64_t goal_want(const struct goal *goal)
{
    return integer_load(operand_want(goal->record, goal->swapped), goal->record->size, false);
}

static bool varies(const struct goal *goal, bool swapped)
{
    /* Past the first few bytes in memory lie unrelated things. */
    size_t size = goal->record->kind == COMPARISON_MEMORY ? SURE_MATCH : goal->record->size;
    return memcmp(operand_have(goal->record, swapped), operand_have(goal->twin, swapped), size) !=
           0;
}

bool goal_have_varies(const struct goal *goal)
{
    return varies(goal, goal->swapped);
}

bool goal_want_varies(const struct goal *goal)
{
    return varies(goal, !goal->swapped);
}

struct bytes goal_wanted_string(const struct goal *goal)
{
    const uint8_t *want = operand_want(goal->record, goal->swapped);
    return (struct bytes){want, strnlen((const char *)want, goal->record->size)};
}

/* Whether widening `width` bytes to `size`, with or without the sign, can give `value`. */
static bool fits(uint64_t value, size_t width, size_t size)
{
    return !(value & integer_mask(size) & ~integer_mask(width)) ||
           !((integer_sign_extend(value, width) ^ value) & integer_mask(size));
}

/* Add a field, unless it is the low end of a wider one that we have. */
static void note(struct search *search, struct field field)
{
    for (size_t i = 0; i < search->count && field.encoding <= ENCODING_BIG; i++) {
        const struct field *wider = &search->fields[i];
        if (wider->encoding <= ENCODING_BIG && field.length > 1 && field.offset >= wider->offset &&
            field.offset + field.length <= wider->offset + wider->length &&
            wider->encoding == field.encoding && search->value != search->coloured)
            return;
    }
    search->fields[search->count++] = field;
}

static void find_binary(struct search *search, size_t width, bool big_endian, size_t most)
{
    uint8_t plain[8], coloured[8];
    integer_store(plain, width, big_endian, search->value);
    integer_store(coloured, width, big_endian, search->coloured);
    const struct sample *sample = search->sample;
    size_t limit = MIN(search->limit, search->count + most), false_starts = 0;
    const size_t ranges[2][2] = {{search->hint, sample->input.size},
                                 {0, MIN(search->hint + width - 1, sample->input.size)}};
    for (size_t r = 0; r < 2; r++) {
        for (size_t at = ranges[r][0]; search->count < limit && false_starts < FALSE_STARTS; at++) {
            const uint8_t *found =
                memmem(sample->coloured + at, ranges[r][1] - at, coloured, width);
            if (!found)
                break;
            at = (size_t)(found - sample->coloured);
            if (memcmp(sample->input.data + at, plain, width) == 0)
                note(search,
                     (struct field){at, width, big_endian ? ENCODING_BIG : ENCODING_LITTLE});
            else
                false_starts++;
        }
    }
}

/* The number that starts at `offset`, with its sign if it is decimal. Returns its length. */
static size_t read_number(struct bytes text, size_t offset, unsigned base, uint64_t *value)
{
    bool negative = base == 10 && text.data[offset] == '-';
    size_t sign = negative || (base == 10 && text.data[offset] == '+');
    size_t start = offset + sign;
    size_t digits =
        integer_parse((struct bytes){text.data + start, text.size - start}, base, value);
    *value = negative ? -*value : *value;
    return digits ? digits + sign : 0;
}

/* Whether the `length` bytes at `offset` spell the operand, in the input and in its twin. */
static bool spells_operand(const struct search *search, size_t offset, size_t length, unsigned base)
{
    const struct sample *sample = search->sample;
    uint64_t mask = integer_mask(search->size), value = 0, coloured = 0;
    read_number((struct bytes){sample->input.data, offset + length}, offset, base, &value);
    if ((value & mask) != search->value)
        return false;
    read_number((struct bytes){sample->coloured, offset + length}, offset, base, &coloured);
    return (coloured & mask) == search->coloured;
}

/* In "12-34", only the sign keeps two numbers from being one. */
static bool needs_sign(struct bytes text, size_t offset)
{
    return text.data[offset] == '+' ||
           (text.data[offset] == '-' && offset && isdigit(text.data[offset - 1]));
}

static void find_text(struct search *search, unsigned base)
{
    struct bytes input = search->sample->input;
    enum encoding encoding = base == 10 ? ENCODING_DECIMAL : ENCODING_HEX;
    size_t limit = MIN(search->limit, search->count + 2);
    for (size_t at = 0; at < MIN(input.size, SCAN_LIMIT) && search->count < limit; at++) {
        uint64_t value = 0;
        size_t whole = read_number(input, at, base, &value);
        if (!whole)
            continue;
        /* A number may also be the first digits of a run, in a field of fixed, even width. */
        size_t length = whole;
        while (length && !spells_operand(search, at, length, base))
            length = (length - 1) / 2 * 2;
        if (length)
            note(search, (struct field){at, length, encoding, .needs_sign = needs_sign(input, at)});
        /* Inside a run, only colouring can tell a number from chance. */
        if (search->value == search->coloured)
            at += whole - 1;
    }
}

static void find_integer(struct search *search, uint64_t want)
{
    static const uint8_t widths[] = {8, 4, 3, 2, 1};
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        size_t width = widths[i], size = search->size;
        if (width > size || !fits(search->value, width, size) ||
            !fits(search->coloured, width, size) || !fits(want, width, size))
            continue;
        find_binary(search, width, false, width > 1 ? 3 : search->limit);
        if (width > 1)
            find_binary(search, width, true, 3);
    }
    bool certain = search->count && search->value != search->coloured;
    if (search->size > 1 && !certain) {
        find_text(search, 10);
        find_text(search, 16);
    }
}

/* How many bytes of an operand are at `offset`, in either case. */
static size_t agreement(struct bytes input, size_t offset, const uint8_t *operand, size_t size)
{
    size_t length = 0, limit = MIN(size, input.size - offset);
    while (length < limit && tolower(input.data[offset + length]) == tolower(operand[length]))
        length++;
    return length;
}

static void find_bytes(struct search *search, const struct goal *goal)
{
    struct bytes input = search->sample->input;
    struct bytes twin = {search->sample->coloured, input.size};
    const uint8_t *have = operand_have(goal->record, goal->swapped);
    const uint8_t *coloured = operand_have(goal->twin, goal->swapped);
    size_t string = strnlen((const char *)have, search->size), longest = 1;
    /* An operand that is a copy agrees with the input no further than it was copied. */
    size_t enough = goal_have_varies(goal) ? 2 : SURE_MATCH;
    for (size_t step = 0; step < MIN(input.size, 4 * SCAN_LIMIT); step++) {
        size_t at = search->hint + step - (search->hint + step < input.size ? 0 : input.size);
        if ((twin.data[at] ^ coloured[0]) & ~0x20)
            continue;
        /* What follows the end of the input's string says nothing against a longer twin. */
        size_t plain = agreement(input, at, have, search->size);
        size_t length = agreement(twin, at, coloured, plain > string ? search->size : plain);
        if (length > plain && !goal_have_varies(goal))
            length = plain;
        if (length < longest || (length < enough && length != string && at + length != input.size))
            continue;
        if (length > longest && longest < SURE_MATCH)
            search->count = 0;
        longest = MIN(length, SURE_MATCH);
        if (search->count < search->limit)
            note(search, (struct field){at, length, ENCODING_BYTES});
    }
}

static struct search begin_search(const struct sample *sample, const struct goal *goal,
                                  struct field *fields, size_t limit)
{
    struct search search = {sample, goal->record->size, .fields = fields, .limit = limit};
    if (goal->record->kind != COMPARISON_MEMORY) {
        search.value = goal_have(goal);
        search.coloured = integer_load(operand_have(goal->twin, goal->swapped), search.size, false);
    }
    return search;
}

size_t field_locate(const struct sample *sample, const struct goal *goal, size_t hint,
                    struct field *fields, size_t limit)
{
    struct search search = begin_search(sample, goal, fields, limit);
    search.hint = MIN(hint, sample->input.size);
    if (goal->record->kind == COMPARISON_MEMORY)
        find_bytes(&search, goal);
    else
        find_integer(&search, goal_want(goal));
    return search.count;
}

static void test_shift(struct search *search, struct field field)
{
    bool big_endian = field.encoding == ENCODING_BIG;
    uint64_t mask = integer_mask(search->size);
    uint64_t plain =
        integer_load(search->sample->input.data + field.offset, field.length, big_endian);
    uint64_t coloured =
        integer_load(search->sample->coloured + field.offset, field.length, big_endian);
    if (!((search->value - plain - (search->coloured - coloured)) & mask))
        field.addend = search->value - plain;
    else if (!((search->value ^ plain ^ search->coloured ^ coloured) & mask))
        field.flipped = search->value ^ plain;
    else
        return;
    if (search->count < search->limit)
        note(search, field);
}

size_t field_locate_shifted(const struct sample *sample, const struct goal *goal,
                            struct field *fields, size_t limit)
{
    struct search search = begin_search(sample, goal, fields, limit);
    size_t size = MIN(sample->input.size, SCAN_LIMIT);
    uint8_t difference = (uint8_t)(search.coloured - search.value);
    uint8_t flips = (uint8_t)(search.coloured ^ search.value);
    /* Find the lowest byte first: it moves by as much as the operand's does. */
    for (size_t low = 0; difference && low < size && search.count < limit; low++) {
        uint8_t plain = sample->input.data[low], coloured = sample->coloured[low];
        if ((uint8_t)(coloured - plain) != difference && (coloured ^ plain) != flips)
            continue;
        for (size_t width = search.size; width; width /= 2) {
            if (low + width <= size)
                test_shift(&search, (struct field){low, width, ENCODING_LITTLE});
            if (width > 1 && low + 1 >= width)
                test_shift(&search, (struct field){low + 1 - width, width, ENCODING_BIG});
        }
    }
    return search.count;
}

/* Keeps the field's width where it can, by leading zeros. Returns the length. */
static size_t format_decimal(const struct field *field, uint64_t value, uint8_t *text)
{
    if ((int64_t)value < 0)
        return integer_format(text, value, 10, 1);
    size_t sign = field->needs_sign;
    text[0] = '+';
    return sign + integer_format(text + sign, value, 10, MIN(field->length - sign, 20));
}

bool field_patch_integer(const struct field *field, size_t size, uint64_t value,
                         struct patch *patch)
{
    value = ((value ^ field->flipped) - field->addend) & integer_mask(size);
    *patch = (struct patch){field->offset, field->length, field->length};
    if (field->encoding == ENCODING_DECIMAL)
        patch->size = format_decimal(field, integer_sign_extend(value, size), patch->data);
    else if (field->encoding == ENCODING_HEX)
        patch->size = integer_format(patch->data, value, 16, field->length);
    else if (fits(value, field->length, size))
        integer_store(patch->data, field->length, field->encoding == ENCODING_BIG, value);
    else
        return false;
    return true;
}

struct patch patch_overwrite(size_t input_size, size_t offset, struct bytes content)
{
    struct patch patch = {offset, MIN(content.size, input_size - offset), content.size};
    memcpy(patch.data, content.data, content.size);
    return patch;
}

size_t patch_apply(const struct patch *patch, uint8_t *data, size_t size)
{
    uint8_t *place = data + patch->offset;
    memmove(place + patch->size, place + patch->old_length,
            size - patch->offset - patch->old_length);
    memcpy(place, patch->data, patch->size);
    return size - patch->old_length + patch->size;
}
