/* maze.c: a program with a bug behind each kind of comparison, and four heap errors that do not
 * crash. The input's first byte chooses a room. Fuzz it from no seeds: slime-pt -- ./maze @@
 *
 * Each bug prints its name first, and `maze --list` prints them all. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATE __attribute__((noinline))

/* Keeps the compiler from folding a value into the code around it. */
#define HIDE(value) __asm__ volatile("" : "+r"(value) : : "memory")

/* The bytes after the first, with zeros after them. */
struct room {
    const uint8_t *data;
    const char *text;
    size_t size;
};

/* Inlined, so that each bug faults in a place of its own. */
static inline __attribute__((always_inline)) void bug(const char *name)
{
    fprintf(stderr, "bug: %s\n", name);
    __builtin_trap();
}

static inline uint64_t little(const uint8_t *data, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, data, size);
    return value;
}

static void little_16(struct room room)
{
    if (little(room.data + 3, 2) == 0xb7e1)
        bug(__func__);
}

static void big_16(struct room room)
{
    int value = room.data[1] << 8 | room.data[2];
    HIDE(value);
    if (value == 0x5163)
        bug(__func__);
}

static void little_32(struct room room)
{
    if (little(room.data + 5, 4) == 0x9e3779b9)
        bug(__func__);
}

static void big_32(struct room room)
{
    uint32_t value = __builtin_bswap32(little(room.data + 9, 4));
    HIDE(value);
    if (value == 0x243f6a88)
        bug(__func__);
}

static void little_64(struct room room)
{
    if (little(room.data + 2, 8) == 0x13198a2e03707344)
        bug(__func__);
}

static void big_64(struct room room)
{
    uint64_t value = __builtin_bswap64(little(room.data + 7, 8));
    HIDE(value);
    if (value == 0xa4093822299f31d0)
        bug(__func__);
}

static void widened(struct room room)
{
    int64_t value = (int32_t)little(room.data + 4, 4);
    HIDE(value);
    if (value == -137296536)
        bug(__func__);
}

static void offset(struct room room)
{
    uint32_t value = little(room.data + 6, 4) + 27;
    HIDE(value);
    if (value == 0x452821e6)
        bug(__func__);
}

static void masked(struct room room)
{
    uint32_t value = little(room.data + 1, 4) ^ 0x38d01377;
    HIDE(value);
    if (value == 0xbe5466cf)
        bug(__func__);
}

static void range(struct room room)
{
    uint32_t value = little(room.data, 4);
    if (value > 0x34e90c6c && value < 0x34e90c70)
        bug(__func__);
}

static void dense_switch(struct room room)
{
    switch ((uint32_t)little(room.data + 2, 4)) {
    case 0x40ac29b0:
        puts("north");
        break;
    case 0x40ac29b1:
        putchar('e');
        break;
    case 0x40ac29b3:
        printf("%zu\n", room.size);
        break;
    case 0x40ac29b6:
        fflush(stdout);
        break;
    case 0x40ac29b9:
        bug(__func__);
        break;
    case 0x40ac29bd:
        printf("%d %d\n", room.data[0], room.data[1]);
        break;
    case 0x40ac29c2:
        fputs(room.text, stdout);
        break;
    default:
        break;
    }
}

static void sparse_switch(struct room room)
{
    switch ((uint32_t)little(room.data + 8, 4)) {
    case 0x097c50dd:
        puts("up");
        break;
    case 0x3f84d5b5:
        putchar('d');
        break;
    case 0xb5470917:
        bug(__func__);
        break;
    case 0xd216d5d9:
        fflush(stdout);
        break;
    default:
        break;
    }
}

static void called_memcmp(struct room room)
{
    size_t size = 13;
    HIDE(size);
    if (memcmp(room.data + 3, "\x89\x79\xfb\x1b\0\xd1\x31\x0b\xa6\x98\xdf\xb5\xac", size) == 0)
        bug(__func__);
}

static void inlined_memcmp(struct room room)
{
    if (memcmp(room.data + 1, "minotaur's lair!", 16) == 0)
        bug(__func__);
}

/* The word at the start, as a tokenizer would copy it. */
static const char *word(struct room room, char copy[32])
{
    size_t length = strcspn(room.text, " \n");
    length = length < 31 ? length : 31;
    copy[length] = '\0';
    return memcpy(copy, room.text, length);
}

static void called_strcmp(struct room room)
{
    char copy[32];
    if (strcmp(word(room, copy), "follow-the-thread") == 0)
        bug(__func__);
}

static void any_case(struct room room)
{
    if (strncasecmp(room.text + 2, "Content-Of-Maze:", 16) == 0)
        bug(__func__);
}

static void substring(struct room room)
{
    if (strstr(room.text, "<labyrinth/>"))
        bug(__func__);
}

static void inlined_strcmp(struct room room)
{
    char copy[32];
    const char *have = word(room, copy), *want = "left_hand_on_the_wall";
    HIDE(want);
    while (*have && *have == *want)
        have++, want++;
    if (*have == *want)
        bug(__func__);
}

static void word_loop(struct room room)
{
    static const uint32_t keys[] = {0x2ffd72db, 0xd01adfb7, 0xb8e1afed, 0x6a267e96, 0xba7c9045,
                                    0xf12c7f99, 0x24a19947, 0xb3916cf7, 0x0801f2e2, 0x858efc16};
    size_t count = sizeof keys / sizeof *keys;
    HIDE(count);
    for (size_t i = 0; i < count; i++)
        if (little(room.data + 4 * i, 4) != keys[i])
            return;
    bug(__func__);
}

static void no_branches(struct room room)
{
    int all = little(room.data, 4) == 0x636920d8;
    all &= little(room.data + 10, 2) == 0x7157;
    all &= little(room.data + 5, 4) == 0x4e69a458;
    HIDE(all);
    if (all)
        bug(__func__);
}

static void decimal(struct room room)
{
    if (strtol(room.text + 2, NULL, 10) == 1618033988)
        bug(__func__);
}

static void hexadecimal(struct room room)
{
    if (strtoul(room.text, NULL, 16) == 0xfea3f493)
        bug(__func__);
}

static void exact_length(struct room room)
{
    if (room.size == 2718)
        bug(__func__);
}

static SEPARATE uint32_t crc32(const uint8_t *data, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t bit = 0; bit < 8 * size; bit++)
        crc = crc >> 1 ^ ((crc ^ data[bit / 8] >> bit % 8) & 1 ? 0xedb88320 : 0);
    return ~crc;
}

static SEPARATE int is_sealed(const uint8_t *data, size_t size)
{
    return size >= 16 && __builtin_bswap32(little(data, 4)) == crc32(data + 4, size - 4);
}

static void checksum(struct room room)
{
    if (room.size >= 12 && little(room.data + room.size - 4, 4) == crc32(room.data, room.size - 4))
        bug(__func__);
}

static void behind_checksum(struct room room)
{
    if (is_sealed(room.data, room.size) && little(room.data + 6, 8) == 0x0d95748f728eb658)
        bug(__func__);
}

static void nested_checksums(struct room room)
{
    if (is_sealed(room.data, room.size) && is_sealed(room.data + 4, room.size - 4) &&
        little(room.data + 12, 4) == 0x718bcd58)
        bug(__func__);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): these are the bugs */

/* A block for a heap error to happen in, if the room has the key. */
static char *block_for(struct room room, uint32_t key, const char *name, size_t size)
{
    if (little(room.data, 4) != key)
        return NULL;
    fprintf(stderr, "bug: %s\n", name);
    char *block = calloc(1, size);
    HIDE(block);
    return block;
}

static void overflow_by_one(struct room room)
{
    char *block = block_for(room, 0x82154aee, __func__, 13);
    if (block)
        block[13] = 'x';
    HIDE(block);
    free(block);
}

static void over_read(struct room room)
{
    char *block = block_for(room, 0x7b54a41d, __func__, 32);
    if (block)
        putchar(block[36]);
    free(block);
}

static void use_after_free(struct room room)
{
    char *block = block_for(room, 0xc25a59b5, __func__, 48), *stale = block;
    HIDE(stale);
    free(block);
    if (stale)
        putchar(stale[24]);
}

static void double_free(struct room room)
{
    /* glibc does not notice if the block is not the last that went to a full cache's bin. */
    char *blocks[9];
    blocks[0] = block_for(room, 0x9c30d539, __func__, 24);
    if (!blocks[0])
        return;
    for (size_t i = 1; i < 9; i++) {
        blocks[i] = malloc(24);
        HIDE(blocks[i]);
    }
    char *again = blocks[7];
    HIDE(again);
    for (size_t i = 0; i < 9; i++)
        free(blocks[i]);
    free(again);
    HIDE(again);
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

/* clang-format off */
#define ROOM(name) {#name, name}
static const struct {
    const char *name;
    void (*enter)(struct room);
} rooms[] = {
    ROOM(little_16), ROOM(big_16), ROOM(little_32), ROOM(big_32), ROOM(little_64), ROOM(big_64),
    ROOM(widened), ROOM(offset), ROOM(masked), ROOM(range), ROOM(dense_switch), ROOM(sparse_switch),
    ROOM(called_memcmp), ROOM(inlined_memcmp), ROOM(called_strcmp), ROOM(any_case), ROOM(substring),
    ROOM(inlined_strcmp), ROOM(word_loop), ROOM(no_branches), ROOM(decimal), ROOM(hexadecimal),
    ROOM(exact_length), ROOM(checksum), ROOM(behind_checksum), ROOM(nested_checksums),
    ROOM(overflow_by_one), ROOM(over_read), ROOM(use_after_free), ROOM(double_free),
};
/* clang-format on */

int main(int argc, char **argv)
{
    static uint8_t input[4096 + 64];
    size_t count = sizeof rooms / sizeof *rooms;
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (size_t i = 0; i < count; i++)
            puts(rooms[i].name);
        return 0;
    }
    FILE *file = argc > 1 ? fopen(argv[1], "rb") : stdin;
    if (!file) {
        perror(argv[1]);
        return 1;
    }
    size_t size = fread(input, 1, 4096, file);
    if (size && input[0] < count)
        rooms[input[0]].enter((struct room){input + 1, (char *)input + 1, size - 1});
    return 0;
}
