#include "forkserver/agent/programs/loader.h"

#include "forkserver/agent/base/chance.h"
#include "forkserver/agent/memory/code_reports.h"
#include "forkserver/agent/memory/heap.h"
#include "forkserver/agent/memory/mappings.h"
#include "forkserver/agent/memory/placement.h"
#include "forkserver/agent/programs/executable.h"

struct loaded {
    struct executable file;
    uint64_t bias;
};

static long map(struct range range, int protection, int flags, int fd, uint64_t offset)
{
    return mappings_change(&(struct call){SYS_mmap,
                                          {(long)range.start, (long)range_size(range), protection,
                                           MAP_PRIVATE | flags, fd, (long)offset}});
}

static long map_segment(const struct loaded *loaded, const Elf64_Phdr *segment)
{
    int protection = (segment->p_flags & PF_R ? PROT_READ : 0) |
                     (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                     (segment->p_flags & PF_X ? PROT_EXEC : 0);
    uint64_t start = loaded->bias + segment->p_vaddr;
    uint64_t file_end = start + segment->p_filesz;
    struct range from_file = {start / PAGE * PAGE, ROUND_UP(file_end, PAGE)};
    if (!segment->p_filesz)
        from_file.end = from_file.start;
    struct range zeros = {from_file.end, ROUND_UP(start + segment->p_memsz, PAGE)};

    long result = 0;
    if (range_size(from_file))
        result =
            map(from_file, protection, MAP_FIXED, loaded->file.fd, segment->p_offset / PAGE * PAGE);
    if (result >= 0 && range_size(zeros))
        result = map(zeros, protection, MAP_FIXED | MAP_ANONYMOUS, -1, 0);
    if (result >= 0 && segment->p_memsz > segment->p_filesz && file_end < from_file.end &&
        protection & PROT_WRITE)
        memset((void *)file_end, 0, from_file.end - file_end);
    return result;
}

static long load(struct loaded *loaded, int fd)
{
    if (!executable_read(&loaded->file, fd))
        return -ENOEXEC;
    struct range span = loaded->file.span;
    loaded->bias = 0;
    if (loaded->file.header.e_type == ET_DYN) {
        uint64_t alignment = loaded->file.alignment;
        uint64_t room = placement_for_module(range_size(span) + alignment - PAGE);
        loaded->bias = ROUND_UP(room - span.start, alignment);
    }
    each_segment (segment, &loaded->file) {
        long result = segment->p_type == PT_LOAD ? map_segment(loaded, segment) : 0;
        if (result < 0)
            return result;
    }
    return 0;
}

static uint64_t address_of_headers(const struct loaded *loaded)
{
    uint64_t offset = loaded->file.header.e_phoff;
    each_segment (segment, &loaded->file)
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz)
            return loaded->bias + segment->p_vaddr + offset - segment->p_offset;
    return loaded->bias;
}

static void prepare_stack(const struct executable *program, const uint64_t *stack)
{
    each_segment (segment, program)
        if (segment->p_type == PT_GNU_STACK && segment->p_flags & PF_X)
            sys(SYS_mprotect, (uint64_t)stack / PAGE * PAGE, PAGE,
                PROT_READ | PROT_WRITE | PROT_EXEC | PROT_GROWSDOWN);
}

static void describe(Elf64_auxv_t *entry, const struct loaded *program, uint64_t interpreter,
                     const char *name)
{
    for (; entry->a_type != AT_NULL; entry++) {
        uint64_t *value = &entry->a_un.a_val;
        if (entry->a_type == AT_PHDR)
            *value = address_of_headers(program);
        else if (entry->a_type == AT_PHNUM)
            *value = program->file.header.e_phnum;
        else if (entry->a_type == AT_ENTRY)
            *value = program->bias + program->file.header.e_entry;
        else if (entry->a_type == AT_BASE)
            *value = interpreter;
        else if (entry->a_type == AT_EXECFN)
            *value = (uint64_t)name;
    }
}

long loader_load(const struct handover *handover, uint64_t *stack)
{
    struct stat status = {0};
    sys(SYS_fstat, handover->program, &status);
    placement_begin_program((uint64_t)status.st_size);
    code_reports_begin_program(status.st_ino);
    heap_begin_program();

    struct loaded program, interpreter = {.bias = 0};
    bool has_interpreter = handover->interpreter >= 0;
    long result = load(&program, handover->program);
    if (result < 0 || (has_interpreter && (result = load(&interpreter, handover->interpreter)) < 0))
        return result;
    prepare_stack(&program.file, stack);
    long vector = world_begin_program(WORLD, chance_host(), (long)stack);
    describe((Elf64_auxv_t *)vector, &program, interpreter.bias, handover->name);
    const struct loaded *first = has_interpreter ? &interpreter : &program;
    return (long)(first->bias + first->file.header.e_entry);
}
