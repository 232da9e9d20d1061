/* causes.c: memory errors whose reports are to be told apart, or not. The input is lines of a name
 * and a number, and may go on with more bytes for the kernel to read. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>
#include <zlib.h>

/* NOLINTBEGIN(clang-analyzer-*,misc-unused-parameters,bugprone-*,cert-*): these are the bugs */
#define APART __attribute__((noinline))

static volatile int sink;
static const char *path;
static char zeros[4096];
char table[24], after_table[4096];

/* Keeps the compiler from knowing what a pointer or a length is. */
#define HIDDEN(value)                                                                              \
    ({                                                                                             \
        __typeof__((void)0, (value)) volatile copy = (value);                                      \
        copy;                                                                                      \
    })

APART static char *checked_malloc(size_t size)
{
    char *block = calloc(1, size);
    if (!block)
        abort();
    return HIDDEN(block);
}

APART static char *make_name(void)
{
    return HIDDEN(checked_malloc(24));
}

APART static void drop_name(char *name)
{
    free(name);
    sink++;
}

APART static void read_past(long n)
{
    sink = make_name()[n];
}

APART static void peek(const char *byte)
{
    sink = *byte;
}

APART static void peek_twice(const char *far, long n)
{
    if (n)
        peek(far + n);
    sink++;
    peek(far);
    sink++;
}

APART static void peek_far(long n)
{
    peek_twice(make_name() + (1L << 30), n);
    sink++;
}

APART static void by_one_caller(long n)
{
    read_past(n);
    sink++;
}

APART static void by_another(long n)
{
    read_past(n);
    sink--;
}

APART static void read_before(long n)
{
    sink = make_name()[-n];
}

APART static void write_and_leave(long n)
{
    *(volatile char *)(make_name() + n) = 1;
    _exit(0);
}

APART static void use_freed(long n)
{
    char *name = make_name();
    drop_name(name);
    sink = HIDDEN(name)[n];
}

APART static void drop_pair(char **pair)
{
    free(pair[0]);
    free(pair);
    sink++;
}

APART static void drop_twice(long n)
{
    char **pair = (char **)checked_malloc(16);
    pair[0] = checked_malloc(n);
    drop_pair(pair);
    drop_pair(HIDDEN(pair));
    sink++;
}

APART static void kernel_fills(long n)
{
    sink = read(open(path, O_RDONLY), make_name(), n);
}

APART static void kernel_scatters(long n)
{
    struct iovec parts[] = {{make_name(), 4}, {make_name(), n}};
    sink = readv(open(path, O_RDONLY), parts, 2);
}

APART static void kernel_takes(long n)
{
    sink = write(1, make_name(), n);
}

APART static void kernel_smashes(long n)
{
    char name[16];
    sink = read(open(path, O_RDONLY), HIDDEN(name), n);
}

APART static void copy_smashes(long n)
{
    char name[16];
    memcpy(name, HIDDEN(zeros), n);
    sink = *HIDDEN(name);
}

APART static void sum_frame(long n)
{
    volatile char bytes[16] = {0};
    for (long i = 0; i < n; i++)
        sink += HIDDEN(bytes)[i];
}

APART static void fill_global(long n)
{
    memset(HIDDEN(table), 1, n);
    sink++;
}

APART static void sum_globals(long n)
{
    for (long i = 0; i < n; i++)
        sink += HIDDEN(table)[i];
}

APART static void six(long n)
{
    volatile char *block = make_name();
    if (n == 1)
        block[24] = 1;
    else if (n == 2)
        ((volatile short *)block)[12] = 2;
    else if (n == 3)
        ((volatile int *)block)[6] = 3;
    else if (n == 4)
        sink = block[24];
    else if (n == 5)
        memset((char *)block, 5, HIDDEN(40));
    else if (n == 6)
        memcpy((char *)block, zeros, HIDDEN(40));
    sink++;
}

APART static void decode(volatile char *out, const char *code)
{
    for (; *code; code++) {
        if (*code == 'b') {
            *out++ = 1;
            sink = 1;
        } else if (*code == 'w') {
            *(volatile short *)out = 2;
            out += 2;
        } else {
            memset((char *)out, 3, HIDDEN(8));
            out += 8;
        }
    }
}

APART static void decode_name(long n)
{
    decode(make_name(), HIDDEN(((const char *[]){"rrrb", "rrrw", "rrrr"})[n % 3]));
    sink++;
}

APART static void decode_title(long n)
{
    decode(checked_malloc(n), HIDDEN("rrrb"));
    sink += 2;
}

/* Stored, as literals, or as matches: each is another store of zlib's. */
APART static void unpack(long n)
{
    unsigned char plain[2000], packed[4000];
    for (size_t i = 0; i < sizeof plain; i++)
        plain[i] = n == 2 ? 0 : (unsigned char)(i * i / 7 % 23);
    uLongf size = sizeof packed;
    compress2(packed, &size, plain, n == 3 ? 40 : sizeof plain, n ? 9 : 0);
    z_stream stream = {packed, size, 0, (Bytef *)make_name(), n == 3 ? 40 : sizeof plain};
    inflateInit(&stream);
    sink = inflate(&stream, Z_FINISH);
}

APART static void follow_garbage(long n)
{
    sink = *((char **)make_name())[n];
}

APART static void hoard(long n)
{
    while (n--)
        checked_malloc(8);
}

APART static void need_alignment(long n)
{
    if ((size_t)checked_malloc(n) % 16)
        abort();
}

APART static void spin(long n)
{
    while (n)
        sink++;
}

APART static void null_write(long n)
{
    *HIDDEN((volatile char *)0) = n;
}

int main(int argc, char **argv)
{
#define CASE(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(long);
    } cases[] = {CASE(read_past),
                 CASE(read_before),
                 CASE(write_and_leave),
                 CASE(use_freed),
                 CASE(drop_twice),
                 CASE(kernel_fills),
                 CASE(kernel_scatters),
                 CASE(kernel_takes),
                 CASE(kernel_smashes),
                 CASE(copy_smashes),
                 CASE(sum_frame),
                 CASE(fill_global),
                 CASE(six),
                 CASE(peek_far),
                 CASE(decode_name),
                 CASE(decode_title),
                 CASE(unpack),
                 CASE(follow_garbage),
                 CASE(null_write),
                 CASE(by_one_caller),
                 CASE(by_another),
                 CASE(sum_globals),
                 CASE(spin),
                 CASE(hoard),
                 CASE(need_alignment)};
    FILE *file = fopen(path = argv[1], "r");
    char name[32];
    for (long n; fscanf(file, "%31s %ld", name, &n) == 2;)
        for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
            if (strcmp(name, cases[i].name) == 0)
                cases[i].run(n);
    return 0;
}
/* NOLINTEND(clang-analyzer-*,misc-unused-parameters,bugprone-*,cert-*) */
