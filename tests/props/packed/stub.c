/* The unpacker of a packed program. The test appends the program to this file, with every bit
 * flipped, and then its size as 8 bytes. It is loaded into anonymous memory, as by UPX 3 and 4.
 *   -DMEMFD  its code goes into a shared memfd, as by UPX 5
 *   -DWIPE   its headers are erased
 *   -DLATE   the input is opened first, so that the snapshot comes before the unpacking */
#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096UL

__asm__(".globl _start\n"
        "_start: mov %rsp, %rdi\n"
        "        call unpack\n"
        "        xor %edx, %edx\n"
        "        jmp *%rax\n"
        "call:   mov %rdi, %rax\n"
        "        mov %rsi, %rdi\n"
        "        mov %rdx, %rsi\n"
        "        mov %rcx, %rdx\n"
        "        mov %r8, %r10\n"
        "        mov %r9, %r8\n"
        "        xor %r9d, %r9d\n"
        "        syscall\n"
        "        ret\n");
long call(long number, ...);

static uint8_t *map(uint64_t address, size_t size, long protection, long flags, long fd)
{
    return (uint8_t *)call(SYS_mmap, address, size, protection, flags, fd);
}

static uint8_t *map_file(const char *path, size_t *size)
{
    long fd = call(SYS_open, path, (long)O_RDONLY);
    *size = call(SYS_lseek, fd, 0L, (long)SEEK_END);
    uint8_t *file = map(0, *size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd);
    call(SYS_close, fd);
    return file;
}

static void load_segment(const Elf64_Phdr *segment, const uint8_t *file, uint64_t bias)
{
    uint64_t start = (bias + segment->p_vaddr) & -PAGE;
    size_t size = bias + segment->p_vaddr + segment->p_memsz - start;
    long protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                      (segment->p_flags & PF_X ? PROT_EXEC : 0);
    uint8_t *memory =
        map(start, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
    for (size_t i = 0; i < segment->p_filesz; i++)
        memory[segment->p_vaddr % PAGE + i] = file[segment->p_offset + i];
#ifdef MEMFD
    if (protection & PROT_EXEC) {
        long fd = call(SYS_memfd_create, "packer", 0L);
        call(SYS_write, fd, start, (size + PAGE - 1) & -PAGE);
        map(start, size, protection, MAP_SHARED | MAP_FIXED, fd);
        call(SYS_close, fd);
    }
#endif
    call(SYS_mprotect, start, size, protection);
}

/* The loader stays a file, as it does under UPX. */
static void map_segment(const Elf64_Phdr *segment, const uint8_t *file, uint64_t bias)
{
    if (!(segment->p_flags & PF_X)) {
        load_segment(segment, file, bias);
        return;
    }
    uint64_t start = (bias + segment->p_vaddr) & -PAGE;
    size_t size = bias + segment->p_vaddr + segment->p_memsz - start;
    call(SYS_mremap, file + (segment->p_offset & -PAGE), size, size,
         (long)(MREMAP_MAYMOVE | MREMAP_FIXED), start);
    call(SYS_mprotect, start, size, (long)(PROT_READ | PROT_EXEC));
}

/* Returns the bias. */
static uint64_t load(const uint8_t *file, bool is_packed, const char **interpreter)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)file;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(file + header->e_phoff);
    size_t size = 0;
    for (size_t i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_LOAD)
            size = segments[i].p_vaddr + segments[i].p_memsz;
    uint64_t bias = 0;
    if (header->e_type == ET_DYN)
        bias = (uint64_t)map(0, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    for (size_t i = 0; i < header->e_phnum; i++) {
        if (segments[i].p_type == PT_INTERP)
            *interpreter = (const char *)file + segments[i].p_offset;
        if (segments[i].p_type == PT_LOAD)
            (is_packed ? load_segment : map_segment)(&segments[i], file, bias);
    }
    return bias;
}

static void set_auxiliary(uint64_t *stack, uint64_t type, uint64_t value)
{
    uint64_t *entry = stack + stack[0] + 2;
    while (*entry++)
        continue;
    for (; entry[0] != AT_NULL; entry += 2)
        if (entry[0] == type)
            entry[1] = value;
}

/* Returns where to jump. */
uint64_t unpack(uint64_t *stack)
{
#ifdef LATE
    call(SYS_close, call(SYS_open, stack[stack[0]], (long)O_RDONLY));
#endif
    size_t whole;
    uint8_t *self = map_file("/proc/self/exe", &whole);
    size_t size = *(uint64_t *)(self + whole - sizeof size);
    uint8_t *file = self + whole - sizeof size - size;
    for (size_t i = 0; i < size; i++)
        file[i] = ~file[i];

    Elf64_Ehdr *header = (Elf64_Ehdr *)file;
    const char *interpreter = NULL;
#ifdef WIPE
    header->e_ident[EI_MAG0] = 0;
#endif
    uint64_t bias = load(file, true, &interpreter);
    uint64_t entry = bias + header->e_entry;
    const Elf64_Phdr *segment = (const Elf64_Phdr *)(file + header->e_phoff);
    while (segment->p_type != PT_LOAD)
        segment++;
    set_auxiliary(stack, AT_PHDR, bias + segment->p_vaddr + header->e_phoff);
    set_auxiliary(stack, AT_PHNUM, header->e_phnum);
    set_auxiliary(stack, AT_ENTRY, entry);
    if (interpreter) {
        uint8_t *loader = map_file(interpreter, &size);
        entry = ((Elf64_Ehdr *)loader)->e_entry;
        bias = load(loader, false, &interpreter);
        call(SYS_munmap, loader, size);
        set_auxiliary(stack, AT_BASE, bias);
        entry += bias;
    }
    call(SYS_munmap, self, whole);
    return entry;
}
