#include "props/module.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/user.h>
#include <xxhash.h>

#include "props/debug_index.h"
#include "props/symbol_index.h"
#include "util/alloc.h"
#include "util/file.h"

#define ADDRESS_LIMIT ((uint64_t)1 << 47)

const struct segment *module_segment(const struct module *module, uint64_t address)
{
    size_t rank =
        array_rank(module->segments.items, module->segments.count, sizeof(struct segment), address);
    if (!rank || address >= module->segments.items[rank - 1].end)
        return NULL;
    return &module->segments.items[rank - 1];
}

bool module_is_code(const struct module *module, uint64_t address)
{
    const struct segment *segment = module_segment(module, address);
    return segment && segment->executable;
}

struct bytes module_bytes(const struct module *module, uint64_t address)
{
    const struct segment *segment = module_segment(module, address);
    if (!segment || address - segment->start >= segment->bytes.size)
        return (struct bytes){0};
    size_t skip = address - segment->start;
    return (struct bytes){segment->bytes.data + skip, segment->bytes.size - skip};
}

bool module_read(const struct module *module, uint64_t address, void *out, size_t size)
{
    struct bytes bytes = module_bytes(module, address);
    if (!bytes.data || bytes.size < size)
        return false;
    memcpy(out, bytes.data, size);
    return true;
}

const char *module_string(const struct module *module, uint64_t address)
{
    struct bytes bytes = module_bytes(module, address);
    return bytes.data && memchr(bytes.data, 0, bytes.size) ? (const char *)bytes.data : NULL;
}

uint64_t module_dynamic(const struct module *module, int64_t tag)
{
    Elf64_Dyn entry;
    for (size_t at = 0; at + sizeof entry <= module->dynamic.size; at += sizeof entry) {
        memcpy(&entry, module->dynamic.data + at, sizeof entry);
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
        if (entry.d_tag == DT_NULL)
            break;
    }
    return 0;
}

uint64_t module_fingerprint(struct module *module)
{
    if (module->unpacked) /* its variables are as they happened to be when it was copied */
        return module->unpacked;
    if (module->fingerprint)
        return module->fingerprint;
    uint64_t hash = module->entry;
    array_each (segment, &module->segments) {
        /* The ELF header says where the section headers are, which stripping moves. */
        size_t skip = segment->offset ? 0 : MIN(sizeof(Elf64_Ehdr), segment->bytes.size);
        if (segment->bytes.size)
            hash = XXH3_64bits_withSeed(segment->bytes.data + skip, segment->bytes.size - skip,
                                        hash + segment->start);
    }
    module->fingerprint = hash ?: 1;
    return module->fingerprint;
}

bool module_is_program(const struct module *module)
{
    return !module->soname && module->entry && (module->interpreter || module->is_static);
}

bool module_is_go(const struct module *module)
{
    static const char mark[] = "\xff Go buildinf:";
    array_each (segment, &module->segments)
        if (segment->writable &&
            memmem(segment->bytes.data, segment->bytes.size, mark, strlen(mark)))
            return true;
    return false;
}

static int damaged(const struct module *module, const char *how, struct error *error)
{
    return error_set(error, -ENOEXEC, "%s is damaged: %s. Copy or build it again.", module->path,
                     how);
}

static int check_header(struct module *module, struct error *error)
{
    GElf_Ehdr header;
    if (!module->elf)
        return damaged(module, "its ELF header is cut short or makes no sense", error);
    if (elf_kind(module->elf) != ELF_K_ELF || !gelf_getehdr(module->elf, &header))
        return error_set(error, -ENOEXEC,
                         "%s is not an ELF file. Name a compiled Linux program or library.",
                         module->path);
    if (header.e_machine != EM_X86_64 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB)
        return error_set(error, -ENOEXEC, "%s is not x86-64 code. Use a 64-bit x86 build of it.",
                         module->path);
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return error_set(error, -ENOEXEC,
                         "%s is an object or core file. Name a linked program or library.",
                         module->path);
    module->entry = header.e_entry;
    module->fixed_address = header.e_type == ET_EXEC;
    return 0;
}

static int add_segment(struct module *module, const GElf_Phdr *header, struct error *error)
{
    if (header->p_vaddr >= ADDRESS_LIMIT || header->p_memsz > ADDRESS_LIMIT - header->p_vaddr ||
        header->p_filesz > header->p_memsz)
        return damaged(module, "a segment has an impossible address or size", error);

    struct segment segment = {
        .start = header->p_vaddr,
        .end = header->p_vaddr + header->p_memsz,
        .offset = header->p_offset,
        .writable = header->p_flags & PF_W,
        .executable = header->p_flags & PF_X,
    };
    size_t size = 0;
    const uint8_t *file = (const uint8_t *)elf_rawfile(module->elf, &size);
    if (header->p_filesz) {
        /* Some strippers drop trailing zeros of the data, which the last page gives back. */
        size_t usable = segment.executable ? size : ROUND_UP(size, PAGE_SIZE);
        if (header->p_offset > size || header->p_filesz > usable - header->p_offset)
            return damaged(module, "it is truncated, and ends inside a segment", error);
        segment.bytes.data = file + header->p_offset;
        segment.bytes.size = MIN(header->p_filesz, size - header->p_offset);
    }
    array_push(&module->segments, segment);
    return 0;
}

static int read_segments(struct module *module, struct error *error)
{
    size_t count;
    GElf_Phdr header;
    uint64_t interpreter = 0;
    uint64_t dynamic = 0;
    if (elf_getphdrnum(module->elf, &count))
        return damaged(module, "it is truncated, or its program headers are missing", error);
    for (int i = 0; (size_t)i < MIN(count, INT_MAX); i++) {
        if (!gelf_getphdr(module->elf, i, &header))
            return damaged(module, "it is truncated inside its program headers", error);
        if (header.p_type == PT_INTERP)
            interpreter = header.p_vaddr;
        if (header.p_type == PT_DYNAMIC)
            dynamic = header.p_vaddr;
        if (header.p_type == PT_GNU_EH_FRAME)
            module->eh_frame_header = header.p_vaddr;
        int status = 0;
        if (header.p_type == PT_LOAD && header.p_memsz)
            status = add_segment(module, &header, error);
        if (status)
            return status;
    }
    if (!module->segments.count)
        return damaged(module, "it has no segment to load", error);

    array_sort(module->segments.items, module->segments.count, sizeof(struct segment));
    for (size_t i = 1; i < module->segments.count; i++)
        if (module->segments.items[i].start < module->segments.items[i - 1].end)
            return damaged(module, "its segments overlap", error);

    module->interpreter = interpreter ? module_string(module, interpreter) : NULL;
    module->dynamic = dynamic ? module_bytes(module, dynamic) : (struct bytes){0};
    module->is_static = !interpreter && !module_dynamic(module, DT_NEEDED);
    uint64_t soname = module_dynamic(module, DT_SONAME);
    if (soname)
        module->soname = module_string(module, module_dynamic(module, DT_STRTAB) + soname);
    return 0;
}

/* Takes over `elf`, which is NULL if libelf refused the file. */
static int adopt(struct module **result, const char *path, const char *content, Elf *elf,
                 struct error *error)
{
    struct module *module = alloc_zeroed(1, sizeof *module);
    module->path = alloc_copy(path, strlen(path));
    module->content = content == path ? module->path : content;
    module->name = basename(module->path);
    module->elf = elf;
    module->symbols = alloc_zeroed(1, sizeof *module->symbols);
    module->debug = alloc_zeroed(1, sizeof *module->debug);
    int status = check_header(module, error);
    if (!status)
        status = read_segments(module, error);
    if (status)
        module_close(module);
    else
        *result = module;
    return status;
}

int module_open(struct module **module, const char *path, struct error *error)
{
    return module_open_moved(module, path, path, error);
}

int module_open_moved(struct module **module, const char *path, const char *content,
                      struct error *error)
{
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    AUTO_CLOSE int fd = open(content, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat file;
    if (fd < 0 || fstat(fd, &file))
        return error_system(error, "cannot read %s", path);
    if (!S_ISREG(file.st_mode))
        return error_set(error, -ENOEXEC, "%s is not a regular file. Name a program or library.",
                         path);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (elf)
        elf_cntl(elf, ELF_C_FDREAD);
    return adopt(module, path, content, elf, error);
}

void module_close(struct module *module)
{
    if (!module)
        return;
    symbol_index_free(module->symbols);
    free(module->symbols);
    debug_index_free(module->debug);
    free(module->debug);
    array_free(&module->segments);
    elf_end(module->elf);
    free(module->path);
    free(module);
}
