#include "props/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <string.h>

#include "props/instruction.h"
#include "util/alloc.h"

enum {
    DWARF_RBP = 6,
    DWARF_RSP = 7,
    DWARF_RIP = 16,
};

/* The index points to the tables. A static program may have no index, but names the section. */
static uint64_t find_tables(const struct module *module)
{
    struct {
        uint8_t version, encoding, index_encodings[2];
        int32_t offset;
    } index;
    if (module->eh_frame_header &&
        module_read(module, module->eh_frame_header, &index, sizeof index) &&
        index.encoding == (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
        return module->eh_frame_header + offsetof(__typeof__(index), offset) + index.offset;

    size_t names;
    GElf_Shdr header;
    if (elf_getshdrstrndx(module->elf, &names))
        return 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(module->elf, names, header.sh_name) : NULL;
        if (name && !strcmp(name, ".eh_frame"))
            return header.sh_addr;
    }
    return 0;
}

/* libdw gives no entry's range. Compilers for x86-64 all write it as a 32-bit offset and size. */
void eh_frame_list(const struct module *module, extent_list *extents)
{
    struct entry {
        uint32_t length, parent;
        int32_t offset;
        uint32_t size;
    } entry;
    uint64_t tables = find_tables(module);
    struct bytes bytes = tables ? module_bytes(module, tables) : (struct bytes){0};
    for (size_t at = 0; at + sizeof entry <= bytes.size; at += sizeof entry.length + entry.length) {
        memcpy(&entry, bytes.data + at, sizeof entry);
        if (!entry.length || entry.parent > at + sizeof entry.length)
            break;
        uint64_t start = tables + at + offsetof(struct entry, offset) + entry.offset;
        if (entry.parent)
            array_push(extents, (struct extent){start, start + entry.size});
    }
}

/* The frame's top is `rule->number2` bytes above register `rule->number`. The caller frees
 * `*frame`. */
static const Dwarf_Op *find_top(Dwarf_CFI *tables, uint64_t address, Dwarf_Frame **frame)
{
    Dwarf_Op *rule;
    size_t length;
    if (dwarf_cfi_addrframe(tables, address, frame) || dwarf_frame_cfa(*frame, &rule, &length) ||
        length != 1 || rule->atom != DW_OP_bregx)
        return NULL;
    return rule->number == DWARF_RSP || rule->number == DWARF_RBP ? rule : NULL;
}

enum stack_frame eh_frame_at(Dwarf_CFI *tables, uint64_t address)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    const Dwarf_Op *rule = find_top(tables, address, &frame);
    if (!rule)
        return STACK_FRAME_UNKNOWN;
    if (rule->number == DWARF_RSP)
        return rule->number2 == sizeof(uint64_t) ? STACK_FRAME_EMPTY : STACK_FRAME_RSP;
    return STACK_FRAME_RBP;
}

/* The offset from the top at which a register is saved, or 0. */
static int64_t saved_at(Dwarf_Frame *frame, int number)
{
    Dwarf_Op storage[3], *rule;
    size_t length;
    bool is_saved = !dwarf_frame_register(frame, number, storage, &rule, &length) && length == 2 &&
                    rule[0].atom == DW_OP_call_frame_cfa && rule[1].atom == DW_OP_plus_uconst;
    return is_saved ? (int64_t)rule[1].number : 0;
}

bool eh_frame_rules(Dwarf_CFI *tables, uint64_t address, struct frame_rules *rules)
{
    /* DWARF's numbers for the first eight. */
    static const uint8_t numbers[] = {0, 2, 1, 3, DWARF_RSP, DWARF_RBP, 4, 5};
    AUTO_FREE Dwarf_Frame *frame = NULL;
    const Dwarf_Op *rule = find_top(tables, address, &frame);
    if (!rule)
        return false;
    rules->base = rule->number == DWARF_RSP ? GPR_RSP : GPR_RBP;
    rules->offset = (int64_t)rule->number2;
    for (int gpr = 0; gpr < GPR_COUNT; gpr++)
        rules->saved[gpr] = saved_at(frame, gpr < (int)COUNT_OF(numbers) ? numbers[gpr] : gpr);
    rules->returns = saved_at(frame, DWARF_RIP) == -(int64_t)sizeof address;
    return true;
}
