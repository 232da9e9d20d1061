/* Prints a picture in a small made-up format. `make demo` fuzzes it, optimized and stripped.
 *
 * A file is "SPRT" and then chunks: a four-letter tag, one byte of length, and that many bytes.
 *   SIZE  width, height; 8 by 8 without it
 *   INKS  the characters to draw with
 *   RUNS  pairs of a count and an index into the inks
 *
 * It has a bug on purpose: nothing checks that the inks have come before the runs. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
    TAG_SIZE = 4,
    SIDE_LIMIT = 64,
    FILE_LIMIT = 4096,
};

struct sprite {
    size_t width, height, filled;
    const uint8_t *inks;
    uint8_t last_ink;
    uint8_t pixels[SIDE_LIMIT * SIDE_LIMIT];
};

static bool read_size(struct sprite *sprite, const uint8_t *body, size_t size)
{
    if (size < 2 || body[0] > SIDE_LIMIT || body[1] > SIDE_LIMIT)
        return false;
    sprite->width = body[0];
    sprite->height = body[1];
    return true;
}

static bool read_inks(struct sprite *sprite, const uint8_t *body, size_t size)
{
    if (!size)
        return false;
    sprite->inks = body;
    sprite->last_ink = size - 1;
    return true;
}

static bool read_runs(struct sprite *sprite, const uint8_t *body, size_t size)
{
    for (size_t at = 0; at + 1 < size; at += 2) {
        size_t count = body[at], ink = body[at + 1];
        if (ink > sprite->last_ink || sprite->filled + count > sprite->width * sprite->height)
            return false;
        for (; count; count--) /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the bug */
            sprite->pixels[sprite->filled++] = sprite->inks[ink];
    }
    return true;
}

static bool read_chunk(struct sprite *sprite, const uint8_t *tag, const uint8_t *body, size_t size)
{
    if (memcmp(tag, "SIZE", TAG_SIZE) == 0)
        return read_size(sprite, body, size);
    if (memcmp(tag, "INKS", TAG_SIZE) == 0)
        return read_inks(sprite, body, size);
    if (memcmp(tag, "RUNS", TAG_SIZE) == 0)
        return read_runs(sprite, body, size);
    return false;
}

static bool read_sprite(struct sprite *sprite, const uint8_t *data, size_t size)
{
    if (size < TAG_SIZE || memcmp(data, "SPRT", TAG_SIZE) != 0)
        return false;
    for (size_t at = TAG_SIZE; at + TAG_SIZE < size;) {
        size_t body = at + TAG_SIZE + 1, length = data[at + TAG_SIZE];
        if (length > size - body || !read_chunk(sprite, data + at, data + body, length))
            return false;
        at = body + length;
    }
    return true;
}

int main(int argc, char **argv)
{
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file) {
        fputs("usage: sprite FILE\n", stderr);
        return 1;
    }
    uint8_t data[FILE_LIMIT];
    size_t size = fread(data, 1, sizeof data, file);
    fclose(file);

    struct sprite sprite = {.width = 8, .height = 8};
    if (!read_sprite(&sprite, data, size)) {
        fputs("not a valid sprite\n", stderr);
        return 1;
    }
    for (size_t row = 0; row < sprite.height; row++)
        printf("%.*s\n", (int)sprite.width, (const char *)sprite.pixels + row * sprite.width);
    return 0;
}
