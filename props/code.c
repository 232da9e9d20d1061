#include "props/code.h"

#include <elfutils/libdw.h>
#include <fnmatch.h>
#include <string.h>

#include "props/symbols.h"
#include "util/alloc.h"

#define DEPTH_LIMIT 24 /* of calls followed to see whether a function returns */

struct code *code_create(const struct module *module)
{
    struct code *code = alloc_zeroed(1, sizeof *code);
    code->module = module;
    code->functions = functions_create(module);
    code->unwind_tables = dwarf_getcfi_elf(module->elf);
    return code;
}

void code_destroy(struct code *code)
{
    if (!code)
        return;
    functions_destroy(code->functions);
    dwarf_cfi_end(code->unwind_tables);
    table_free(&code->stubs);
    table_free(&code->returns);
    free(code);
}

bool code_decode(const struct code *code, uint64_t address, struct instruction *instruction)
{
    return instruction_decode(instruction, module_bytes(code->module, address), address);
}

/* What linkers put before a stub's jump: endbr64, the stub's number in r11, or a push for the lazy
 * binder. */
static bool is_stub_preamble(const struct instruction *instruction)
{
    ZydisMnemonic mnemonic = instruction->info.mnemonic;
    const ZydisDecodedOperand *first = instruction->operands;
    return mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
           (mnemonic == ZYDIS_MNEMONIC_MOV && first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            first->reg.value == ZYDIS_REGISTER_R11D) ||
           (mnemonic == ZYDIS_MNEMONIC_PUSH && first->type != ZYDIS_OPERAND_TYPE_REGISTER);
}

/* The slot that the stub at `address` jumps through, or 0 if that is no stub. The binder's own stub
 * counts. */
static uint64_t read_stub(const struct code *code, uint64_t address)
{
    struct instruction instruction;
    for (int i = 0; i < 3 && code_decode(code, address, &instruction); i++) {
        const struct flow *flow = &instruction.flow;
        if (flow_is_plt_jump(flow, code->module, 0) ||
            (flow->slot && flow->slot == module_dynamic(code->module, DT_PLTGOT) + 16))
            return flow->slot;
        if (!is_stub_preamble(&instruction))
            break;
        address = flow->next;
    }
    return 0;
}

/* The lazy half of a stub pushes its number and jumps to the binder's stub. */
static bool is_plt(const struct code *code, uint64_t address)
{
    struct instruction instruction;
    if (read_stub(code, address))
        return true;
    for (int i = 0; i < 3 && code_decode(code, address, &instruction); i++) {
        if (!is_stub_preamble(&instruction))
            return i && instruction.flow.kind == FLOW_JUMP &&
                   read_stub(code, instruction.flow.target) &&
                   !symbols_is_plt_slot(code->module, read_stub(code, instruction.flow.target));
        address = instruction.flow.next;
    }
    return false;
}

void code_list_functions(struct code *code, extent_list *list)
{
    extent_list all = {0};
    functions_list(code->functions, &all);
    array_each (function, &all)
        if (!is_plt(code, function->start))
            array_push(list, *function);
    array_free(&all);
}

struct callee code_callee(struct code *code, const struct flow *flow)
{
    uint64_t slot = flow->slot;
    if (flow->target) {
        const uint64_t *known = table_find(&code->stubs, flow->target);
        slot = known ? *known : read_stub(code, flow->target);
        *table_slot(&code->stubs, flow->target) = slot;
    }
    struct got_slot got;
    if (slot && symbols_got_slot(code->module, slot, &got))
        return (struct callee){got.name, got.local};
    return (struct callee){NULL, flow->target};
}

static bool never_returns(const char *name)
{
    static const char names[] =
        " abort exit _exit _Exit quick_exit pthread_exit thrd_exit err errx verr verrx longjmp "
        "_longjmp siglongjmp __longjmp_chk __assert_fail __assert_perror_fail __assert __chk_fail "
        "__stack_chk_fail __libc_start_main __cxa_throw __cxa_rethrow __cxa_bad_cast "
        "__cxa_bad_typeid __cxa_call_unexpected __cxa_throw_bad_array_new_length _Unwind_Resume "
        "_ZSt9terminatev ";
    size_t length = strlen(name);
    for (const char *at = names + 1; length && (at = strstr(at, name)); at++)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return name[0] == '_' && name[1] == 'Z' && !fnmatch("_ZS*[0-9]__throw_*", name, 0);
}

static bool leads_back(struct code *code, const struct flow *flow, int depth);

/* A search for one way out of a function. Paths without calls are tried first, so that most
 * functions are settled without a look at any other. */
struct search {
    struct extent function;
    ARRAY(uint64_t) open;
    ARRAY(struct flow) calls; /* and jumps to other functions */
    struct table seen;
};

/* Follow the code from `address` to the next call. True if it leaves the function. */
static bool search_path(struct code *code, struct search *search, uint64_t address)
{
    while (!(*table_slot(&search->seen, address))++) {
        struct flow flow;
        if (!extent_holds(search->function, address) ||
            !instruction_flow(&flow, module_bytes(code->module, address), address))
            return true;
        bool inside = extent_holds(search->function, flow.target);
        if (flow.kind == FLOW_CALL || flow.kind == FLOW_INDIRECT_CALL) {
            if (flow.next < search->function.end)
                array_push(&search->calls, flow);
            return false;
        }
        if (flow.target && inside)
            array_push(&search->open, flow.target);
        else if (flow.target || flow.slot)
            array_push(&search->calls, flow);
        if (!flow_goes_on(&flow))
            return !flow.target && !flow.slot && flow.kind != FLOW_TRAP;
        address = flow.next;
    }
    return false;
}

static bool search_function(struct code *code, uint64_t address, int depth)
{
    struct search search = {.function = functions_find(code->functions, address)};
    bool found = search_path(code, &search, address);
    for (size_t tried = 0; !found && (search.open.count || tried < search.calls.count);) {
        if (search.open.count) {
            found = search_path(code, &search, search.open.items[--search.open.count]);
            continue;
        }
        struct flow call = search.calls.items[tried++];
        bool is_jump = call.kind != FLOW_CALL && call.kind != FLOW_INDIRECT_CALL;
        found =
            leads_back(code, &call, depth) && (is_jump || search_path(code, &search, call.next));
    }
    array_free(&search.open);
    array_free(&search.calls);
    table_free(&search.seen);
    return found;
}

static bool leads_back(struct code *code, const struct flow *flow, int depth)
{
    struct callee callee = code_callee(code, flow);
    uint64_t key = flow->target ? flow->target : flow->slot;
    const uint64_t *known = table_find(&code->returns, key);
    if (known || depth == DEPTH_LIMIT)
        return !known || *known;
    *table_slot(&code->returns, key) = true; /* for a recursive call */
    bool returns = callee.address ? search_function(code, callee.address, depth + 1)
                                  : !callee.name || !never_returns(callee.name);
    *table_slot(&code->returns, key) = returns;
    return returns;
}

bool code_call_returns(struct code *code, const struct flow *flow)
{
    return leads_back(code, flow, 0);
}

bool code_is_tail_call(struct code *code, struct extent function, const struct flow *flow)
{
    if (extent_holds(function, flow->target))
        return false;
    return code_callee(code, flow).name ||
           (functions_find(code->functions, flow->target).start == flow->target &&
            eh_frame_at(code->unwind_tables, flow->target) <= STACK_FRAME_EMPTY);
}
