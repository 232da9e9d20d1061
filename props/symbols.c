#include "props/symbols.h"

#include <gelf.h>
#include <string.h>
#include <xxhash.h>

#include "props/debug_file.h"
#include "util/alloc.h"
#include "util/table.h"

static void locate_dynamic_symbols(const struct module *module)
{
    module->symbols->dynamic_symbols = module_dynamic(module, DT_SYMTAB);
    module->symbols->dynamic_names = module_dynamic(module, DT_STRTAB);
}

/* Returns the symbol's name, or NULL if the file does not hold it. */
static const char *read_dynamic_symbol(const struct module *module, uint64_t index,
                                       Elf64_Sym *symbol)
{
    uint64_t table = module->symbols->dynamic_symbols;
    if (!table || !module_read(module, table + index * sizeof *symbol, symbol, sizeof *symbol))
        return NULL;
    return module_string(module, module->symbols->dynamic_names + symbol->st_name);
}

/* No entry gives the number of dynamic symbols, but a hash table reaches the last one. */
static uint64_t count_dynamic_symbols(const struct module *module)
{
    uint64_t table = module_dynamic(module, DT_HASH);
    uint32_t word = 0;
    if (table && module_read(module, table + sizeof word, &word, sizeof word))
        return word;

    struct {
        uint32_t buckets, first_symbol, filter_words, shift;
    } header;
    table = module_dynamic(module, DT_GNU_HASH);
    if (!table || !module_read(module, table, &header, sizeof header))
        return 0;
    uint64_t at = table + sizeof header + header.filter_words * sizeof(uint64_t);
    uint64_t last = 0;
    for (uint32_t i = 0; i < header.buckets && module_read(module, at, &word, sizeof word); i++) {
        last = MAX(last, word);
        at += sizeof word;
    }
    if (last < header.first_symbol)
        return header.first_symbol;
    at += (last - header.first_symbol) * sizeof word;
    for (; module_read(module, at, &word, sizeof word) && !(word & 1); at += sizeof word)
        last++;
    return last + 1;
}

static bool is_function(const Elf64_Sym *symbol)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ||
           ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
}

static void add_to_list(void *list, const struct symbol *symbol)
{
    array_push((symbol_list *)list, *symbol);
}

static void visit_function(const struct module *module, const Elf64_Sym *symbol, const char *name,
                           symbol_visitor *visit, void *context)
{
    const struct segment *segment = module_segment(module, symbol->st_value);
    if (!name || !*name || !is_function(symbol) || symbol->st_shndx == SHN_UNDEF || !segment ||
        !segment->executable)
        return;
    uint64_t size = MIN(symbol->st_size, segment->end - symbol->st_value);
    bool is_resolver = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
    visit(context, &(struct symbol){symbol->st_value, size, name, is_resolver});
}

static void visit_object(const struct module *module, const Elf64_Sym *symbol, const char *name,
                         symbol_visitor *visit, void *context)
{
    const struct segment *segment = module_segment(module, symbol->st_value);
    if (name && ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_shndx != SHN_UNDEF &&
        symbol->st_shndx != SHN_ABS && segment && symbol->st_size &&
        symbol->st_size <= segment->end - symbol->st_value)
        visit(context, &(struct symbol){symbol->st_value, symbol->st_size, name});
}

typedef __typeof__(visit_function) symbol_filter;

static void visit_symbol_table(const struct module *module, symbol_filter *filter,
                               symbol_visitor *visit, void *context)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
            filter(module, &symbol, elf_strptr(module->elf, header.sh_link, symbol.st_name), visit,
                   context);
        return;
    }
}

/* Of two names for one function, the public one has fewer leading underscores, or is shorter. */
static bool is_better_name(const char *name, const char *other)
{
    size_t underscores = strspn(name, "_");
    if (underscores != strspn(other, "_"))
        return underscores < strspn(other, "_");
    return strlen(name) < strlen(other);
}

static void sort_and_merge(symbol_list *list)
{
    struct symbol *items = list->items;
    array_sort(items, list->count, sizeof *items);
    size_t kept = 0;
    array_each (next, list) {
        if (!kept || items[kept - 1].start != next->start) {
            items[kept++] = *next;
            continue;
        }
        struct symbol *same = &items[kept - 1];
        same->size = MAX(same->size, next->size);
        if (is_better_name(next->name, same->name))
            same->name = next->name;
    }
    list->count = kept;
}

static void visit_all(const struct module *module, symbol_filter *filter, symbol_visitor *visit,
                      void *context)
{
    locate_dynamic_symbols(module);
    visit_symbol_table(module, filter, visit, context);
    uint64_t count = count_dynamic_symbols(module);
    Elf64_Sym symbol;
    const char *name;
    for (uint64_t i = 1; i < count && (name = read_dynamic_symbol(module, i, &symbol)); i++)
        filter(module, &symbol, name, visit, context);
}

void symbols_each(const struct module *module, symbol_visitor *visit, void *context)
{
    visit_all(module, visit_function, visit, context);
}

void symbols_each_object(const struct module *module, symbol_visitor *visit, void *context)
{
    visit_all(module, visit_object, visit, context);
}

static void index_functions(const struct module *module)
{
    module->symbols->has_functions = true;
    symbols_each(module, add_to_list, &module->symbols->functions);
    sort_and_merge(&module->symbols->functions);
}

static void index_separate(const struct module *module)
{
    module->symbols->has_separate = true;
    Dwfl_Module *file = debug_file_of(module);
    int count = file ? dwfl_module_getsymtab(file) : 0;
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol = {0};
        GElf_Addr address = 0;
        const char *name = dwfl_module_getsym_info(file, i, &symbol, &address, NULL, NULL, NULL);
        symbol.st_value = address;
        visit_function(module, &symbol, name, add_to_list, &module->symbols->separate);
    }
    sort_and_merge(&module->symbols->separate);
}

const struct symbol *symbols_list(const struct module *module, size_t *count)
{
    if (!module->symbols->has_functions)
        index_functions(module);
    *count = module->symbols->functions.count;
    return module->symbols->functions.items;
}

static void index_exports(const struct module *module)
{
    module->symbols->has_exports = true;
    locate_dynamic_symbols(module);
    uint64_t count = count_dynamic_symbols(module);
    Elf64_Sym symbol;
    const char *name;
    for (uint64_t i = 1; i < count && (name = read_dynamic_symbol(module, i, &symbol)); i++)
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
            module_is_code(module, symbol.st_value))
            *table_slot(&module->symbols->exports, XXH3_64bits(name, strlen(name))) =
                symbol.st_value;
}

uint64_t symbols_export(const struct module *module, const char *name)
{
    if (!module->symbols->has_exports)
        index_exports(module);
    return table_get(&module->symbols->exports, XXH3_64bits(name, strlen(name)));
}

const struct symbol *symbols_list_separate(const struct module *module, size_t *count)
{
    if (!module->symbols->has_separate)
        index_separate(module);
    *count = module->symbols->separate.count;
    return module->symbols->separate.items;
}

static const struct symbol *find_in(const struct symbol *all, size_t count, uint64_t address)
{
    size_t rank = array_rank(all, count, sizeof *all, address);
    return rank && address - all[rank - 1].start < MAX(all[rank - 1].size, 1) ? &all[rank - 1]
                                                                              : NULL;
}

const struct symbol *symbols_find(const struct module *module, uint64_t address)
{
    size_t count;
    const struct symbol *all = symbols_list(module, &count);
    return find_in(all, count, address);
}

const char *symbols_name(const struct module *module, uint64_t address)
{
    const struct symbol *symbol = symbols_find(module, address);
    if (!symbol) {
        size_t count;
        const struct symbol *all = symbols_list_separate(module, &count);
        symbol = find_in(all, count, address);
    }
    return symbol ? symbol->name : NULL;
}

/* From libstdc++, whose header is C++ only. */
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

char *symbols_demangle(const char *name)
{
    char *plain = strncmp(name, "_Z", 2) == 0 ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;
    return plain ?: alloc_format("%s", name);
}

static void add_relocations(const struct module *module, uint64_t address, uint64_t size)
{
    struct bytes bytes = module_bytes(module, address);
    Elf64_Rela entry;
    for (size_t at = 0; at + sizeof entry <= MIN(size, bytes.size); at += sizeof entry) {
        memcpy(&entry, bytes.data + at, sizeof entry);
        uint64_t type = ELF64_R_TYPE(entry.r_info);
        if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_IRELATIVE)
            *table_slot(&module->symbols->slots, entry.r_offset) = ELF64_R_SYM(entry.r_info);
    }
}

/* In a static program only the start-up code knows where the IRELATIVE relocations are. Linkers
 * put them in the first segment, where their exact shape gives them away. */
static void add_static_relocations(const struct module *module)
{
    struct bytes bytes = module->segments.items[0].bytes;
    Elf64_Rela entry;
    for (size_t at = 0; at + sizeof entry <= bytes.size; at += sizeof(uint64_t)) {
        memcpy(&entry, bytes.data + at, sizeof entry);
        if (entry.r_info != R_X86_64_IRELATIVE)
            continue;
        const struct segment *segment = module_segment(module, entry.r_offset);
        if (segment && segment->writable && module_is_code(module, (uint64_t)entry.r_addend))
            table_slot(&module->symbols->slots, entry.r_offset);
    }
}

static void index_slots(const struct module *module)
{
    module->symbols->has_slots = true;
    locate_dynamic_symbols(module);
    if (!module->dynamic.size)
        add_static_relocations(module);

    /* The relative relocations come first, and in a large library they are nearly all. */
    uint64_t size = module_dynamic(module, DT_RELASZ);
    uint64_t skip = MIN(module_dynamic(module, DT_RELACOUNT) * sizeof(Elf64_Rela), size);
    add_relocations(module, module_dynamic(module, DT_RELA) + skip, size - skip);
    add_relocations(module, module_dynamic(module, DT_JMPREL), module_dynamic(module, DT_PLTRELSZ));
}

bool symbols_got_slot(const struct module *module, uint64_t address, struct got_slot *slot)
{
    if (!module->symbols->has_slots)
        index_slots(module);
    const uint64_t *index = table_find(&module->symbols->slots, address);
    if (!index)
        return false;
    Elf64_Sym symbol;
    const char *name = *index ? read_dynamic_symbol(module, *index, &symbol) : NULL;
    *slot = (struct got_slot){.name = "", .function = true};
    if (name) {
        bool defined =
            symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC;
        *slot = (struct got_slot){name, defined ? symbol.st_value : 0, is_function(&symbol)};
    }
    return true;
}

bool symbols_imports(const struct module *module, const char *name)
{
    if (!module->symbols->has_slots)
        index_slots(module);
    const struct table *slots = &module->symbols->slots;
    struct got_slot slot;
    for (size_t i = 0; slots->count && i <= slots->mask; i++)
        if (symbols_got_slot(module, slots->slots[i].key, &slot) && !slot.local &&
            strcmp(slot.name, name) == 0)
            return true;
    return false;
}

bool symbols_is_plt_slot(const struct module *module, uint64_t slot)
{
    struct got_slot ignored;
    return symbols_got_slot(module, slot, &ignored);
}
