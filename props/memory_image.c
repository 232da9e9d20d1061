#include "props/memory_image.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/user.h>
#include <unistd.h>
#include <xxhash.h>

#include "util/alloc.h"

/* How many mappings below the code may start with its headers. */
#define HEADER_REACH  8
#define SEGMENT_LIMIT 64
#define FILE_LIMIT    GIB

static bool read_memory(const struct memory_image *image, uint64_t address, void *out, size_t size)
{
    return pread(image->memory, out, size, (off_t)address) == (ssize_t)size;
}

static bool read_headers(struct memory_image *image, uint64_t address)
{
    Elf64_Ehdr *header = &image->header;
    if (!read_memory(image, address, header, sizeof *header) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_machine != EM_X86_64 ||
        header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > SEGMENT_LIMIT ||
        header->e_phoff > PAGE_SIZE)
        return false;
    array_reserve(&image->segments, header->e_phnum);
    image->segments.count = header->e_phnum;
    if (!read_memory(image, address + header->e_phoff, image->segments.items,
                     header->e_phnum * sizeof(Elf64_Phdr)))
        return false;
    array_each (segment, &image->segments) {
        if (segment->p_type == PT_LOAD && segment->p_offset < PAGE_SIZE) {
            image->bias = address - (segment->p_vaddr - segment->p_offset);
            return header->e_type == ET_DYN || !image->bias;
        }
    }
    return false;
}

static bool is_mapped(const struct layout *layout, uint64_t start, uint64_t size, int protection)
{
    for (uint64_t at = start; at - start < size;) {
        const struct mapping *mapping = layout_find(layout, at);
        if (!mapping || !(mapping->protection & protection))
            return false;
        at = mapping->end;
    }
    return true;
}

/* An unpacker may be half done, and a copy of a file has headers too. */
static bool is_loaded(const struct memory_image *image, const struct layout *layout,
                      const struct mapping *code)
{
    bool has_code = false;
    array_each (segment, &image->segments) {
        if (segment->p_type != PT_LOAD)
            continue;
        uint64_t start = image->bias + segment->p_vaddr;
        bool executable = segment->p_flags & PF_X;
        if (segment->p_offset > FILE_LIMIT || segment->p_filesz > FILE_LIMIT ||
            !is_mapped(layout, start, segment->p_filesz, executable ? PROT_EXEC : PROT_READ))
            return false;
        has_code |= executable && start < code->end && code->start < start + segment->p_filesz;
    }
    return has_code;
}

bool memory_image_find(struct memory_image *image, const struct layout *layout,
                       const struct mapping *code, int memory)
{
    *image = (struct memory_image){.memory = memory};
    size_t below = (size_t)(code - layout->mappings.items);
    for (size_t back = 0; back <= MIN(below, HEADER_REACH); back++) {
        image->first = code - back;
        if (image->first->protection & PROT_READ && read_headers(image, image->first->start) &&
            is_loaded(image, layout, code))
            return true;
    }
    memory_image_free(image);
    return false;
}

static void add_segment(struct memory_image *image, const struct mapping *mapping, uint32_t flags)
{
    uint64_t address = mapping->start - image->bias;
    uint64_t size = mapping->end - mapping->start;
    array_push(&image->segments,
               (Elf64_Phdr){PT_LOAD, flags, address, address, address, size, size, PAGE_SIZE});
    image->header.e_phnum++;
}

void memory_image_make_up(struct memory_image *image, const struct layout *layout,
                          const struct mapping *code, int memory)
{
    *image = (struct memory_image){
        .memory = memory,
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT},
                   .e_type = ET_DYN,
                   .e_machine = EM_X86_64,
                   .e_version = EV_CURRENT,
                   .e_phoff = sizeof(Elf64_Ehdr),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_phentsize = sizeof(Elf64_Phdr)},
        .bias = code->start - PAGE_SIZE,
    };
    add_segment(image, code, PF_R | PF_X);
    const struct mapping *next = layout_find(layout, code->end);
    if (next && next->protection == PROT_READ && mapping_has_no_file(next) &&
        next->end - next->start < FILE_LIMIT)
        add_segment(image, next, PF_R);
}

void memory_image_free(struct memory_image *image)
{
    array_free(&image->segments);
}

uint64_t memory_image_hash(const struct memory_image *image)
{
    uint64_t hash = XXH3_64bits(image->segments.items, image->segments.count * sizeof(Elf64_Phdr));
    uint8_t chunk[64 * KIB];
    array_each (segment, &image->segments) {
        if (segment->p_type != PT_LOAD || segment->p_flags & PF_W)
            continue;
        for (uint64_t done = 0; done < segment->p_filesz; done += sizeof chunk) {
            size_t size = MIN(sizeof chunk, segment->p_filesz - done);
            if (read_memory(image, image->bias + segment->p_vaddr + done, chunk, size))
                hash = XXH3_64bits_withSeed(chunk, size, hash);
        }
    }
    return hash;
}

/* The loader also relocates the dynamic segment, which has no relocations of its own. So every word
 * that points into the image is taken for a pointer. */
static void undo_relocation(const struct memory_image *image, const Elf64_Phdr *segment,
                            uint8_t *file, uint64_t image_end)
{
    uint64_t word;
    uint64_t end = segment->p_offset + segment->p_filesz;
    for (uint64_t at = ROUND_UP(segment->p_offset, sizeof word); at + sizeof word <= end;
         at += sizeof word) {
        memcpy(&word, file + at, sizeof word);
        word -= image->bias;
        if (word <= image_end)
            memcpy(file + at, &word, sizeof word);
    }
}

/* Unwinding tables start with a common entry, which compilers for x86-64 all begin alike. */
static bool find_unwinding_tables(const struct memory_image *image, const uint8_t *file,
                                  Elf64_Shdr *section)
{
    static const uint8_t common[] = {0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 0x10};
    const size_t length_size = sizeof(uint32_t);
    array_each (segment, &image->segments) {
        if (segment->p_type != PT_LOAD || segment->p_filesz < length_size)
            continue;
        const uint8_t *start = file + segment->p_offset;
        const uint8_t *found =
            memmem(start + length_size, segment->p_filesz - length_size, common, sizeof common);
        if (!found)
            continue;
        uint64_t skip = (uint64_t)(found - start) - length_size;
        section->sh_addr = segment->p_vaddr + skip;
        section->sh_offset = segment->p_offset + skip;
        section->sh_size = segment->p_filesz - skip;
        return true;
    }
    return false;
}

#define SECTION_NAMES "\0.eh_frame"
struct sections {
    Elf64_Shdr none, tables, names;
    char text[sizeof SECTION_NAMES];
};

/* Section headers are not loaded, and without an index nothing else leads to the tables. */
static void add_sections(const struct memory_image *image, Elf64_Ehdr *header, uint8_t *file,
                         uint64_t offset)
{
    array_each (segment, &image->segments)
        if (segment->p_type == PT_GNU_EH_FRAME)
            return;
    struct sections sections = {
        .tables = {.sh_name = 1, .sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC},
        .names = {.sh_type = SHT_STRTAB,
                  .sh_offset = offset + offsetof(struct sections, text),
                  .sh_size = sizeof sections.text},
        .text = SECTION_NAMES,
    };
    if (!find_unwinding_tables(image, file, &sections.tables))
        return;
    memcpy(file + offset, &sections, sizeof sections);
    header->e_shoff = offset;
    header->e_shentsize = sizeof(Elf64_Shdr);
    header->e_shnum = 3;
    header->e_shstrndx = 2;
}

uint8_t *memory_image_build(const struct memory_image *image, size_t *size)
{
    size_t table_size = image->segments.count * sizeof(Elf64_Phdr);
    uint64_t file_end = image->header.e_phoff + table_size;
    uint64_t image_end = 0;
    array_each (segment, &image->segments) {
        if (segment->p_type == PT_LOAD) {
            file_end = MAX(file_end, segment->p_offset + segment->p_filesz);
            image_end = MAX(image_end, segment->p_vaddr + segment->p_memsz);
        }
    }
    file_end = ROUND_UP(file_end, PAGE_SIZE);
    *size = file_end + sizeof(struct sections);
    uint8_t *file = alloc_zeroed(*size, 1);
    array_each (segment, &image->segments) {
        if (segment->p_type != PT_LOAD)
            continue;
        read_memory(image, image->bias + segment->p_vaddr, file + segment->p_offset,
                    segment->p_filesz);
        if (segment->p_flags & PF_W)
            undo_relocation(image, segment, file, image_end);
    }
    Elf64_Ehdr header = image->header;
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    add_sections(image, &header, file, file_end);
    memcpy(file, &header, sizeof header);
    memcpy(file + header.e_phoff, image->segments.items, table_size);
    return file;
}
