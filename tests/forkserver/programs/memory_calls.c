/* Maps, unmaps, protects and writes pages at random, chosen by the number in its input, and
 * checks after each step that memory is as it must be. */
#include "scenario.h"

#include <setjmp.h>

#define READ_WRITE  (PROT_READ | PROT_WRITE)
#define BLOCK_COUNT 6
#define BLOCK_PAGES 8

/* The last is the top of the heap, and the one before it is from before the snapshot. */
static struct block {
    char *start;
    size_t pages;
    struct page {
        int protection;
        char value;
    } page[BLOCK_PAGES];
} blocks[BLOCK_COUNT], *const heap = &blocks[BLOCK_COUNT - 1], *const early = heap - 1;
static sigjmp_buf escape;

static void leave(int number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    siglongjmp(escape, number);
}

static int faults(volatile char *address, int writes)
{
    if (sigsetjmp(escape, 0))
        return 1;
    char value = *address;
    if (writes)
        *address = value;
    return 0;
}

static void resize(struct block *block, size_t pages)
{
    for (size_t i = block->pages; i < pages; i++)
        block->page[i] = (struct page){READ_WRITE, 0};
    block->pages = pages;
}

static int is_uniform(const struct block *block)
{
    for (size_t i = 0; i < block->pages; i++)
        if (block->page[i].protection != READ_WRITE)
            return 0;
    return 1;
}

static void change_size(struct block *block, size_t pages)
{
    if (block == heap) {
        CHECK(brk(heap->start + pages * PAGE) == 0);
    } else if (!block->pages) {
        pages += !pages;
        block->start = map_anonymous(NULL, pages * PAGE, MAP_PRIVATE);
    } else if (pages < block->pages) {
        pages *= lrand48() % 2;
        CHECK(munmap(block->start + pages * PAGE, (block->pages - pages) * PAGE) == 0);
        CHECK(faults(block->start + pages * PAGE, 0));
    } else {
        char *moved = is_uniform(block)
                          ? mremap(block->start, block->pages * PAGE, pages * PAGE, MREMAP_MAYMOVE)
                          : MAP_FAILED;
        if (moved == MAP_FAILED) /* the kernel may hold it as several mappings */
            return;
        block->start = moved;
    }
    resize(block, pages);
}

static void change_page(struct block *block, size_t index, long choice)
{
    struct page *page = &block->page[index];
    char *address = block->start + index * PAGE;
    if (choice == 0 && block != heap) {
        page->protection = (int[]){PROT_NONE, PROT_READ, READ_WRITE}[lrand48() % 3];
        CHECK(mprotect(address, PAGE, page->protection) == 0);
    } else if (choice == 1) {
        CHECK(madvise(address, PAGE, MADV_DONTNEED) == 0);
        page->value = 0;
    } else if (choice == 2 && block != heap) {
        map_anonymous(address, PAGE, MAP_PRIVATE | MAP_FIXED);
        *page = (struct page){READ_WRITE, 0};
    } else if (page->protection == READ_WRITE) {
        address[99] = page->value = (char)lrand48();
    }
}

static void check_page(const struct block *block, size_t index)
{
    const struct page *page = &block->page[index];
    char *address = block->start + index * PAGE;
    CHECK(faults(address, 0) == !page->protection);
    CHECK(!page->protection || address[99] == page->value);
    CHECK(page->protection != PROT_READ || faults(address, 1));
}

static void *take_steps(void *unused)
{
    for (int step = 0; step < 40; step++) {
        struct block *block = &blocks[lrand48() % BLOCK_COUNT];
        /* Seldom enough that many runs in a row keep their worker. */
        long choice = lrand48() % (block == early || block == heap ? 200 : 12);
        if (!block->pages || (block == early ? choice == 3 : choice % 4 == 3))
            change_size(block, lrand48() % (BLOCK_PAGES + 1));
        else
            change_page(block, lrand48() % block->pages, choice);
        for (size_t i = 0; i < block->pages; i++)
            check_page(block, i);
    }
    return unused;
}

int main(int argc, char **argv)
{
    char text[16] = "";
    handle(SIGSEGV, leave, SA_NODEFER);
    CHECK(strdup("so that malloc has its heap below ours"));
    heap->start = (char *)(((uintptr_t)sbrk(0) + PAGE - 1) & -PAGE);
    change_size(heap, 0);
    change_size(early, BLOCK_PAGES);
    for (size_t i = 0; i < BLOCK_PAGES; i += 2)
        change_page(early, i, -1);

    CHECK(read(open(argv[argc - 1], O_RDONLY), text, sizeof text - 1) > 0);
    srand48(atoi(text));
    pthread_t thread;
    if (lrand48() % 3)
        take_steps(NULL);
    else
        CHECK(!pthread_create(&thread, NULL, take_steps, NULL) && !pthread_join(thread, NULL));
    return 0;
}
