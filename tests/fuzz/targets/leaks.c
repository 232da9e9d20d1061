/* A harness, or with -DPROGRAM a program, that leaves blocks in the way that the input's first byte
 * chooses. Capitals are leaks, and small letters are not. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define APART __attribute__((noinline))

struct node {
    struct node *volatile next;
    char text[40];
};

static struct node *volatile cache;
static char *volatile inside;
static volatile int sink;

APART static void *checked_malloc(size_t size)
{
    void *block = calloc(1, size);
    if (!block)
        abort();
    return block;
}

APART static struct node *make_node(struct node *next)
{
    struct node *node = checked_malloc(sizeof *node);
    node->next = next;
    return node;
}

APART static void lose_list(void)
{
    sink = !make_node(make_node(make_node(NULL)));
}

APART static void lose_ring(void)
{
    struct node *node = make_node(NULL);
    node->next = make_node(node);
}

APART static void lose_text(void)
{
    cache = (struct node *)strdup("text");
    cache = NULL;
}

APART static void keep_in_mapping(void)
{
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct node *node = make_node(NULL);
    memcpy(page + 3, &node, sizeof node);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    switch (size ? data[0] : 0) {
    case 'L':
        lose_list();
        break;
    case 'R':
        lose_ring();
        break;
    case 'B':
        lose_list();
        lose_text();
        break;
    case 'c':
        cache = make_node(cache);
        break;
    case 'i':
        inside = inside ? inside : make_node(NULL)->text + 5;
        break;
#ifndef SANITIZED
    case 'm':
        keep_in_mapping();
        break;
#endif
    default:
        free(make_node(NULL));
    }
    return 0;
}

#ifdef LIBRARY
/* Its destructor runs after that of a preloaded library. */
__attribute__((constructor)) static void set_up(void)
{
    inside = malloc(8);
}

__attribute__((destructor)) static void tear_down(void)
{
    free(inside);
    inside = NULL;
}
#endif

#ifdef PROGRAM
int main(int count, char **arguments)
{
    uint8_t data[8];
    FILE *file = fopen(arguments[count - 1], "rb");
    return LLVMFuzzerTestOneInput(data, file ? fread(data, 1, sizeof data, file) : 0);
}
#endif
