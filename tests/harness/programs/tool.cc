/* A program with a parser that needs its set-up, and is called only for a file of its format. */
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <sys/wait.h>
#include <unistd.h>

static volatile int *table;

namespace format
{
__attribute__((noinline, used)) int parse(const char *text, size_t size, const volatile int *limit)
{
    if (size && text[0] == 'T')
        throw std::runtime_error("rejected");
    if (size > 1 && text[0] == 'B' && table[1] == 7 && *limit == 9)
        abort();
    return -1;
}
} // namespace format

extern "C" __attribute__((noinline, used)) int never_called(const char *text, size_t size)
{
    if (size && text[0] == 'N')
        abort();
    return 0;
}

int main(int argc, char **argv)
{
#ifdef FORKS
    int status;
    if (fork() && wait(&status))
        return WEXITSTATUS(status);
#endif
    char text[64];
    FILE *file = fopen(argv[argc - 1], "rb");
    size_t size = fread(text, 1, sizeof text, file);
    if (size < 4 || memcmp(text, "FMT1", 4) != 0)
        return 1;
    table = static_cast<int *>(calloc(2, sizeof(int)));
    table[1] = 7;
    volatile int limit = 9;
    try {
        return format::parse(text + 4, size - 4, &limit) + 1;
    } catch (const std::runtime_error &) {
        return 3;
    }
}
