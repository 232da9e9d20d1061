#include "forkserver/agent/programs/executable.h"

#define ADDRESS_LIMIT ((uint64_t)1 << 47)

static bool is_ours(const Elf64_Ehdr *header)
{
    return !memcmp(header->e_ident, ELFMAG, SELFMAG) && header->e_ident[EI_CLASS] == ELFCLASS64 &&
           header->e_machine == EM_X86_64 &&
           (header->e_type == ET_EXEC || header->e_type == ET_DYN) &&
           header->e_phentsize == sizeof(Elf64_Phdr);
}

static bool is_sound(const Elf64_Phdr *segment)
{
    return segment->p_vaddr < ADDRESS_LIMIT && segment->p_memsz < ADDRESS_LIMIT &&
           segment->p_filesz <= segment->p_memsz &&
           segment->p_vaddr % PAGE == segment->p_offset % PAGE;
}

bool executable_read(struct executable *executable, int fd)
{
    Elf64_Ehdr *header = &executable->header;
    *header = (Elf64_Ehdr){0};
    sys(SYS_pread64, fd, header, sizeof *header, 0);
    long size = header->e_phnum * (long)sizeof(Elf64_Phdr);
    if (!is_ours(header) || header->e_phnum > COUNT_OF(executable->segments) ||
        sys(SYS_pread64, fd, executable->segments, size, header->e_phoff) != size)
        return false;
    executable->alignment = PAGE;
    struct range span = {UINT64_MAX, 0};
    each_segment (segment, executable) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (!is_sound(segment))
            return false;
        executable->alignment = MAX(executable->alignment, MIN(segment->p_align, GIB));
        span.start = MIN(span.start, segment->p_vaddr / PAGE * PAGE);
        span.end = MAX(span.end, ROUND_UP(segment->p_vaddr + segment->p_memsz, PAGE));
    }
    executable->fd = fd;
    executable->span = span;
    struct range agents = {AGENT_BASE, CHANNEL_ADDRESS(journal)};
    return span.start < span.end && (header->e_type == ET_DYN || !range_overlaps(span, agents));
}

bool executable_interpreter(const struct executable *executable, char *path, size_t capacity)
{
    path[0] = '\0';
    each_segment (segment, executable) {
        if (segment->p_type != PT_INTERP)
            continue;
        long size = (long)segment->p_filesz;
        return size > 1 && segment->p_filesz <= capacity &&
               sys(SYS_pread64, executable->fd, path, size, segment->p_offset) == size &&
               !path[size - 1];
    }
    return true;
}
