/* Uses memory that it has not set, in the way that the input's first byte chooses. Capitals are
 * bugs, and small letters are correct. */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

struct record {
    char kind;
    long size;
};

static volatile int never;

APART static void *checked_malloc(size_t size)
{
    void *block = malloc(size);
    if (!block)
        exit(3);
    return block;
}

APART static int *make_header(void)
{
    int *header = checked_malloc(4 * sizeof *header);
    header[0] = 1;
    return header;
}

APART static void heap_branch(void)
{
    volatile int *header = make_header();
    if (header[3])
        puts("extended");
}

APART static void perhaps_set(volatile int *value)
{
    if (never)
        *value = 1;
}

APART static int stack_status(void)
{
    volatile int value;
    perhaps_set(&value);
    return value < 0 ? 4 : 5;
}

APART static int tail_call(void)
{
    fflush(stdout);
    return stack_status();
}

APART static void large_frame(void)
{
    volatile int values[2000];
    perhaps_set(&values[700]);
    printf("%d\n", values[700]);
    never = 0;
}

APART static void grown(void)
{
    char *block = memset(malloc(10), 'a', 10);
    block = realloc(block, 5000);
    printf("%d\n", ((volatile char *)block)[10]);
    never = 0;
}

APART static void written_out(void)
{
    char *block = malloc(32);
    memset(block, 'a', 20);
    never = write(STDOUT_FILENO, block, 32) < 0;
}

APART static void copied(void)
{
    int *header = make_header(), *copy = calloc(4, sizeof *copy);
    memcpy(copy, header, 16 + never);
    for (volatile int i = 0; i < 5000; i++)
        continue;
    if (((volatile int *)copy)[2] > 0)
        puts("positive");
}

APART static void *in_thread(void *unused)
{
    heap_branch();
    never = 0;
    return unused;
}

APART static void copies_padding(void)
{
    struct record *record = malloc(sizeof *record), *copy = malloc(sizeof *copy);
    record->kind = 'a';
    record->size = 2;
    memcpy(copy, record, sizeof *copy + never);
    printf("%c %ld\n", copy->kind, copy->size);
}

APART static void uses_slack(void)
{
    char *block = malloc(1);
    size_t size = malloc_usable_size(block);
    block = realloc(memset(block, 'a', size), 100);
    printf("%c\n", ((volatile char *)block)[size - 1]);
}

int main(int count, char **arguments)
{
    volatile char line[8];
    FILE *file = fopen(arguments[count - 1], "rb");
    size_t size = file ? fread((char *)line, 1, sizeof line, file) : 0;
    pthread_t thread;
    switch (size ? line[0] : 0) {
    case 'H':
        heap_branch();
        break;
    case 'S':
        return stack_status();
    case 'J':
        return tail_call();
    case 'F':
        large_frame();
        break;
    case 'G':
        grown();
        break;
    case 'W':
        written_out();
        break;
    case 'C':
        copied();
        break;
    case 'M':
        printf("%d\n", line[7]);
        break;
    case 'T':
        pthread_create(&thread, NULL, in_thread, NULL);
        pthread_join(thread, NULL);
        break;
    case 'B':
        large_frame();
        grown();
        break;
    case 'p':
        copies_padding();
        break;
    case 'u':
        uses_slack();
        break;
    case 'r':
        srand((unsigned)time(NULL) ^ (unsigned)getpid());
        printf("%d %d\n", rand(), *(volatile int *)calloc(1, 4));
        break;
    }
    return 0;
}
