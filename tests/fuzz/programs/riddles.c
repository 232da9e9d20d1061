/* Comparisons as parsers write them, beyond those of examples/maze.c and with its interface: the
 * first byte chooses one. Here the input lies in a block of its own size. */
#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct riddle {
    const char *text;
    const uint8_t *data;
    size_t size;
};

#define RIDDLE(name) static int name(struct riddle in)

static uint32_t word(const uint8_t *data)
{
    return data[0] | data[1] << 8 | data[2] << 16 | (uint32_t)data[3] << 24;
}

RIDDLE(long_text)
{
    static const char wanted[] =
        "a signature that is a good deal longer than two windows of a log.";
    return in.size >= sizeof wanted && memcmp(in.text, wanted, sizeof wanted - 1) == 0;
}

RIDDLE(long_binary)
{
    static const uint32_t wanted[] = {0x9216d5d9, 0x89790000, 0xd1310ba6, 0,          0x2ffd72db,
                                      0xd01adfb7, 0xb8e1afed, 0x6a267e96, 0xba7c9045, 0xf1007f99,
                                      0x24a19947, 0xb3916cf7, 0x0801f2e2};
    return in.size >= 60 && memcmp(in.data + 2, wanted, sizeof wanted) == 0;
}

RIDDLE(negative)
{
    return strtol(in.text, NULL, 10) == -73910264;
}

RIDDLE(scanned)
{
    int width = 0, height = 0;
    return sscanf(in.text, "%d %d", &width, &height) == 2 && width == 48271 && height == 9136245;
}

RIDDLE(own_digits)
{
    uint64_t value = 0;
    for (; *in.text >= '0' && *in.text <= '9'; in.text++)
        value = value * 10 + (uint64_t)(*in.text - '0');
    return *in.text == ';' && value == 90071992547409;
}

RIDDLE(keyed_hex)
{
    return strncmp(in.text, "id=", 3) == 0 && strtoull(in.text + 3, NULL, 16) == 0xc0ffee15600d;
}

RIDDLE(keyed_decimal)
{
    const char *key = strstr(in.text, "port:");
    return key && strtol(key + 5, NULL, 10) == 31337421;
}

RIDDLE(byte_sum)
{
    uint8_t sum = 0;
    for (size_t i = 1; i < in.size; i++)
        sum += in.data[i];
    return in.size >= 12 && in.data[0] == sum && word(in.data + 3) == 0x858efc16;
}

RIDDLE(text_sum)
{
    unsigned sum = 0;
    const char *star = memchr(in.text, '*', in.size);
    for (const char *at = in.text; star && at < star; at++)
        sum = sum * 31 + (uint8_t)*at;
    return star && star - in.text >= 8 && sum > 0xffff && isxdigit(star[1]) &&
           strtoul(star + 1, NULL, 16) == sum;
}

RIDDLE(sized_word)
{
    size_t length = strcspn(in.text, "=");
    return length == 14 && memcmp(in.text, "authentication", length) == 0 && in.text[length] &&
           strcmp(in.text + length + 1, "disabled") == 0;
}

RIDDLE(late_keyword)
{
    size_t length = strcspn(in.text, " ");
    for (unsigned i = 0; i < 120; i++) {
        char keyword[10] = "k";
        for (unsigned at = 1; at < 9; at++)
            keyword[at] = (char)('a' + (i * 0x9e3779b9 >> (4 * at - 4) & 15));
        if (strncmp(keyword, in.text, length) == 0 && length == 9)
            return i == 111;
    }
    return 0;
}

RIDDLE(searched)
{
    return memmem(in.data, in.size, "\x01\x88needle\xfe", 9) != NULL;
}

RIDDLE(header)
{
    return in.size >= 200 && word(in.data) == 0x464c4f57 && word(in.data + 96) == in.size &&
           word(in.data + 180) - 9 == 0x636920d8;
}

/* clang-format off */
#define ROOM(name) {#name, name}
static const struct {
    const char *name;
    int (*solved)(struct riddle);
} rooms[] = {
    ROOM(long_text), ROOM(long_binary), ROOM(negative), ROOM(scanned), ROOM(own_digits),
    ROOM(keyed_hex), ROOM(keyed_decimal), ROOM(byte_sum), ROOM(text_sum), ROOM(sized_word),
    ROOM(late_keyword), ROOM(searched), ROOM(header),
};
/* clang-format on */

int main(int argc, char **argv)
{
    size_t count = sizeof rooms / sizeof *rooms;
    for (size_t i = 0; i < count && strcmp(argv[argc - 1], "--list") == 0; i++)
        puts(rooms[i].name);
    FILE *file = fopen(argv[argc - 1], "rb");
    if (!file)
        return 0;
    size_t room = (size_t)fgetc(file);
    char buffer[1024];
    size_t size = fread(buffer, 1, sizeof buffer, file);
    char *text = memcpy(calloc(1, size + 1), buffer, size);
    if (room < count && rooms[room].solved((struct riddle){text, (const uint8_t *)text, size})) {
        fprintf(stderr, "bug: %s\n", rooms[room].name);
        abort();
    }
    free(text);
    return 0;
}
