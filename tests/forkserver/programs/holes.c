/* Maps memory and its input, cuts holes in both and fills them again, as allocators do. The number
 * in its input chooses the steps. After each, every page must be as the kernel would have it. */
#include "scenario.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define INPUT_SIZE (2 * PAGE)

static struct page {
    char *address;
    char value; /* of its last byte */
} pages[1024];
static size_t page_count;
static char input[INPUT_SIZE];

static struct page *page_at(const char *address)
{
    for (size_t i = 0; i < page_count; i++)
        if (pages[i].address == address)
            return &pages[i];
    return NULL;
}

static void add_page(char *address, char value)
{
    CHECK(!page_at(address) && page_count < LENGTH(pages));
    pages[page_count++] = (struct page){address, value};
}

static void add_written_pages(char *start, size_t size)
{
    for (char *address = start; address < start + size; address += PAGE) {
        CHECK(address[PAGE - 1] == 0);
        address[PAGE - 1] = (char)(lrand48() | 1);
        add_page(address, address[PAGE - 1]);
    }
}

static void map_memory(void)
{
    size_t size = (size_t[]){1, 2, 8, 16, 80}[lrand48() % 5] * PAGE;
    if (page_count + size / PAGE < LENGTH(pages) / 2)
        add_written_pages(map_anonymous(NULL, size, MAP_PRIVATE), size);
}

static void map_input(int fd)
{
    char *start = mmap(NULL, INPUT_SIZE, PROT_READ, MAP_PRIVATE, fd, 0);
    CHECK(start != MAP_FAILED);
    for (size_t offset = 0; offset < INPUT_SIZE; offset += PAGE)
        add_page(start + offset, input[offset + PAGE - 1]);
}

/* The hole has just been made, so nothing else can be there. */
static void try_hole(char *start, size_t size)
{
    unsigned char resident[128];
    switch (lrand48() % 12) {
    case 0:
        CHECK(map_anonymous(start, size, MAP_PRIVATE | MAP_FIXED_NOREPLACE) == start);
        return add_written_pages(start, size);
    case 1:
        CHECK(map_anonymous(start, size, MAP_PRIVATE) == start);
        return add_written_pages(start, size);
    case 2:
        CHECK(map_anonymous(start, size, MAP_PRIVATE | MAP_FIXED) == start);
        return add_written_pages(start, size);
    case 3:
        return CHECK(mprotect(start, size, READ_WRITE) == -1 && errno == ENOMEM);
    case 4:
        return CHECK(mincore(start, size, resident) == -1 && errno == ENOMEM);
    case 5:
        return CHECK(madvise(start, size, MADV_WILLNEED) == -1 && errno == ENOMEM);
    case 6:
        return CHECK(munmap(start, size) == 0);
    default:
        return;
    }
}

static void cut_hole(size_t first)
{
    char *start = pages[first].address;
    size_t wanted = (size_t[]){1, 1, 2, 5, 8, 16, 80}[lrand48() % 7] * PAGE;
    size_t size = 0;
    for (struct page *page; size < wanted && (page = page_at(start + size)); size += PAGE)
        *page = pages[--page_count];
    CHECK(munmap(start, size) == 0);
    try_hole(start, size);
}

int main(int argc, char **argv)
{
    char *early = map_anonymous(NULL, 8 * PAGE, MAP_PRIVATE);
    int fd = open(argv[argc - 1], O_RDONLY);
    CHECK(read(fd, input, sizeof input) == sizeof input);
    srand48(atoi(input));
    if (lrand48() % 8 == 0) /* seldom, so that many runs in a row keep their worker */
        add_written_pages(early, 8 * PAGE);
    for (long steps = lrand48() % 30; steps > 0; steps--) {
        long choice = lrand48() % 8;
        if (choice == 0)
            map_input(fd);
        else if (choice < 4 || !page_count)
            map_memory();
        else
            cut_hole(lrand48() % page_count);
        for (size_t i = 0; i < page_count; i++)
            CHECK(pages[i].address[PAGE - 1] == pages[i].value);
    }
    return 0;
}
