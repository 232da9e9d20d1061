#include "forkserver/agent/base/sys.h"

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

long sys_call(const struct call *call)
{
    const long *a = call->argument;
    return sys_raw(call->number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

bool sys_is_empty(long address)
{
    char first;
    return !sys_copy(&first, (void *)address, 1) && !first;
}

bool sys_copy_string(char *to, long from, size_t capacity)
{
    /* In aligned pieces, so that nothing is read of a page that the string does not reach. */
    const size_t piece = 128;
    for (size_t done = 0; done < capacity;) {
        size_t size = MIN(piece - ((size_t)from + done) % piece, capacity - done);
        if (sys_copy(to + done, (char *)from + done, size))
            return false;
        for (size_t end = done + size; done < end; done++)
            if (!to[done])
                return true;
    }
    return false;
}

void sys_read_text(const char *path, char *text, size_t capacity)
{
    long fd = sys(SYS_open, path, O_RDONLY | O_CLOEXEC);
    size_t size = 0;
    for (long got; (got = sys(SYS_read, fd, text + size, capacity - 1 - size)) > 0;)
        size += (size_t)got;
    text[size] = '\0';
    sys(SYS_close, fd);
}

const char *sys_after(const char *text, const char *prefix)
{
    while (*prefix)
        if (*text++ != *prefix++)
            return NULL;
    return text;
}

char *sys_format_number(char *text, unsigned number)
{
    if (number >= 10)
        text = sys_format_number(text, number / 10);
    *text++ = (char)('0' + number % 10);
    *text = '\0';
    return text;
}

uint64_t sys_parse_number(const char **text, unsigned base)
{
    uint64_t number = 0;
    for (;; ++*text) {
        unsigned digit = **text <= '9' ? **text - '0' : **text >= 'a' ? **text - 'a' + 10 : -1;
        if (digit >= base)
            return number;
        number = number * base + digit;
    }
}

uint64_t sys_parse_field(const char **text, char mark, unsigned base)
{
    while (**text && *(*text)++ != mark) {
    }
    while (**text == ' ')
        ++*text;
    bool negative = **text == '-';
    *text += negative;
    return negative ? -sys_parse_number(text, base) : sys_parse_number(text, base);
}

void sys_descriptor_path(char *path, int fd)
{
    static const char prefix[] = "/proc/self/fd/";
    memcpy(path, prefix, sizeof prefix);
    sys_format_number(path + sizeof prefix - 1, (unsigned)fd);
}

int sys_poll(int fd, short events)
{
    struct pollfd state = {fd, events};
    sys(SYS_poll, &state, 1, 0);
    return state.revents;
}

char sys_process_state(int pid)
{
    char path[32] = "/proc/";
    memcpy(sys_format_number(path + strlen(path), (unsigned)pid), "/stat", sizeof "/stat");
    char text[64];
    sys_read_text(path, text, sizeof text);
    /* It follows the name, which is in brackets and may hold more of them. */
    const char *end = text + strlen(text);
    while (end > text && *--end != ')') {
    }
    if (*end == ')')
        return end[2] == 'X' ? SYS_PROCESS_ENDED : end[2];
    return sys(SYS_sched_getscheduler, pid) == -ESRCH ? SYS_PROCESS_ENDED : 'R';
}

long sys_map_shared(uint64_t address, size_t size, int protection, int fd, size_t offset)
{
    return sys(SYS_mmap, address, size, protection,
               MAP_SHARED | (address ? MAP_FIXED_NOREPLACE : 0), fd, offset);
}

/* The kernel copies the page tables of a private mapping once it has been written. A page that is
 * then dropped, like one that was never written, shows the file as it changes. */
long sys_map_inherited(uint64_t address, size_t size, int protection, int fd, size_t offset)
{
    long memory =
        sys(SYS_mmap, address, size, PROT_READ | PROT_WRITE,
            MAP_PRIVATE | MAP_NORESERVE | (address ? MAP_FIXED_NOREPLACE : 0), fd, offset);
    if (memory < 0)
        return memory;
    *(volatile uint8_t *)memory = 0;
    sys(SYS_madvise, memory, 1, MADV_DONTNEED);
    long result = sys(SYS_mprotect, memory, size, protection);
    return result < 0 ? result : memory;
}

void sys_touch(uint64_t start, uint64_t end)
{
    for (uint64_t address = start; address < end; address = (address | 0xfff) + 1)
        (void)*(volatile uint8_t *)address;
}

int sys_hide(long fd)
{
    if (fd < 0)
        return (int)fd;
    long hidden = sys(SYS_fcntl, fd, F_DUPFD_CLOEXEC, SYS_FIRST_HIDDEN);
    sys(SYS_close, fd);
    return (int)hidden;
}
