#include "forkserver/agent/sys.h"

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void *memcpy(void *to, const void *from, size_t size)
{
    sys_copy(to, from, size);
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    void *cursor = to;
    __asm__ volatile("rep stosb" : "+D"(cursor), "+c"(size) : "a"(byte) : "memory");
    return to;
}

int memcmp(const void *left, const void *right, size_t size)
{
    const uint8_t *a = left;
    const uint8_t *b = right;
    size_t i = 0;
    while (i + 8 <= size && *(const uint64_t *)(a + i) == *(const uint64_t *)(b + i))
        i += 8;
    for (; i < size; i++)
        if (a[i] != b[i])
            return a[i] - b[i];
    return 0;
}

size_t strlen(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

void sys_read_text(const char *path, char *text, size_t capacity)
{
    long fd = sys(SYS_open, path, O_RDONLY | O_CLOEXEC);
    size_t size = 0;
    for (long got; (got = sys(SYS_read, fd, text + size, capacity - 1 - size)) > 0;)
        size += (size_t)got;
    text[size] = '\0';
    sys(SYS_close, fd);
}

void sys_descriptor_path(char *path, int fd)
{
    static const char prefix[] = "/proc/self/fd/";
    memcpy(path, prefix, sizeof prefix);
    char *end = path + sizeof prefix;
    for (unsigned rest = (unsigned)fd / 10; rest; rest /= 10)
        end++;
    *end = '\0';
    for (unsigned rest = (unsigned)fd; end >= path + sizeof prefix; rest /= 10)
        *--end = (char)('0' + rest % 10);
}

long sys_parse_number(const char **text)
{
    long number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number * 10 + (**text - '0');
    return number;
}

int sys_hide(long fd)
{
    if (fd < 0)
        return (int)fd;
    long hidden = sys(SYS_fcntl, fd, F_DUPFD_CLOEXEC, SYS_FIRST_HIDDEN);
    sys(SYS_close, fd);
    return (int)hidden;
}
