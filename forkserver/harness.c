#include "forkserver/harness.h"

#include <elf.h>
#include <string.h>

#include "props/instruction.h"
#include "util/alloc.h"

#define WALK_LIMIT 64 /* instructions */

static bool holds_text(struct bytes bytes, const char *text)
{
    return bytes.size && memmem(bytes.data, bytes.size, text, strlen(text));
}

bool harness_mentions(const struct module *module, const char *text)
{
    struct bytes names = module_bytes(module, module_dynamic(module, DT_STRTAB));
    names.size = MIN(names.size, module_dynamic(module, DT_STRSZ));
    return holds_text(names, text);
}

bool harness_has_shadow_memory(const struct module *module)
{
    return harness_mentions(module, "__asan_init") || harness_mentions(module, "__msan_init") ||
           harness_mentions(module, "__tsan_init");
}

static bool has_constant(const struct module *module, const char *text)
{
    array_each (segment, &module->segments)
        if (!segment->writable && holds_text(segment->bytes, text))
            return true;
    return false;
}

static bool is_library(const struct module *module, bool is_called)
{
    if (!module->entry || (is_called && module->soname))
        return true;
    /* Older linkers give every library an entry point. */
    return !module->fixed_address && !module->interpreter && !module->is_static;
}

enum program_kind harness_kind(const struct module *module, bool is_called)
{
    if (is_library(module, is_called))
        return PROGRAM_LIBRARY;
    /* The whole file is searched only if it may be a harness. */
    if (!module->is_static && !harness_mentions(module, "__sanitizer_") &&
        !harness_mentions(module, "LLVMFuzzer"))
        return PROGRAM_ORDINARY;
    if (has_constant(module, "libFuzzer: deadly signal"))
        return PROGRAM_LIBFUZZER;
    bool has_driver = has_constant(module, "This binary is built for afl++") ||
                      has_constant(module, "This binary is built for AFL");
    return has_driver ? PROGRAM_AFL_DRIVER : PROGRAM_ORDINARY;
}

struct search {
    const char *name;
    struct symbol exact, demangled;
};

static bool is_demangled_name(const char *symbol, const char *name)
{
    const char *colon = strrchr(name, ':');
    if (strncmp(symbol, "_Z", 2) != 0 || !strstr(symbol, colon ? colon + 1 : name))
        return false;
    AUTO_FREE char *plain = symbols_demangle(symbol);
    size_t length = strlen(name);
    return strncmp(plain, name, length) == 0 && plain[length] == '(' && !strstr(plain, " [clone");
}

static void match_symbol(void *context, const struct symbol *symbol)
{
    struct search *search = context;
    if (!search->exact.start && strcmp(symbol->name, search->name) == 0)
        search->exact = *symbol;
    else if (!search->demangled.start && is_demangled_name(symbol->name, search->name))
        search->demangled = *symbol;
}

struct symbol harness_find(const struct module *module, const char *name)
{
    if (strncmp(name, "0x", 2) == 0) {
        char *end;
        uint64_t address = strtoull(name, &end, 16);
        return (struct symbol){!*end && module_is_code(module, address) ? address : 0};
    }
    struct search search = {name};
    symbols_each(module, match_symbol, &search);
    return search.exact.start ? search.exact : search.demangled;
}

/* The address of code that the instruction puts in its first operand, or 0. */
static uint64_t loaded_code(const struct module *module, const struct instruction *instruction)
{
    const ZydisDecodedOperand *source = &instruction->operands[1];
    ZydisMnemonic mnemonic = instruction->info.mnemonic;
    if (mnemonic != ZYDIS_MNEMONIC_LEA && mnemonic != ZYDIS_MNEMONIC_MOV)
        return 0;
    uint64_t address = instruction_named_address(instruction, source, module);
    if (mnemonic == ZYDIS_MNEMONIC_MOV && source->type == ZYDIS_OPERAND_TYPE_MEMORY &&
        !module_read(module, address, &address, sizeof address))
        return 0;
    return address && module_is_code(module, address) ? address : 0;
}

/* The first function that the code from `address` on hands to another in register `gpr`, or 0. */
static uint64_t first_callback(const struct module *module, uint64_t address, int gpr,
                               bool enters_calls)
{
    uint64_t callback = 0;
    struct instruction instruction;
    for (int i = 0;
         i < WALK_LIMIT && instruction_decode(&instruction, module_bytes(module, address), address);
         i++) {
        const struct flow *flow = &instruction.flow;
        bool calls = flow->kind == FLOW_CALL || flow->kind == FLOW_INDIRECT_CALL ||
                     flow->kind == FLOW_JUMP || flow->kind == FLOW_INDIRECT_JUMP;
        if (calls && callback)
            return callback;
        if (flow->kind == FLOW_NEXT && instruction_changed_gprs(&instruction) >> gpr & 1)
            callback = loaded_code(module, &instruction);
        bool follows = flow->kind == FLOW_JUMP || (flow->kind == FLOW_CALL && enters_calls);
        if (!follows && !flow_goes_on(flow))
            break;
        address = follows ? flow->target : flow->next;
    }
    return 0;
}

/* Every C library's start-up code hands main() to __libc_start_main(). */
uint64_t harness_main(const struct module *module)
{
    return first_callback(module, module->entry, GPR_RDI, true)
               ?: harness_find(module, "main").start;
}

/* Both drivers' main() hands the function on as a third argument. */
uint64_t harness_function(const struct module *module)
{
    return harness_find(module, HARNESS_FUNCTION).start
               ?: first_callback(module, harness_main(module), GPR_RDX, false);
}
