#include "forkserver/call_sites.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "forkserver/common/abi.h"
#include "props/eh_frame.h"
#include "props/instruction.h"

/* Larger functions are not mere wrappers, and take long to decode. */
#define FUNCTION_LIMIT KIB

#define LOAD 0xb8 /* a constant, into the register whose number is added */

/* A load, a jump, or a no-op of that size. */
struct __attribute__((packed)) wide {
    uint8_t opcode;
    uint32_t operand;
};

struct site {
    uint64_t next;    /* the address after the `syscall` */
    struct wide load; /* the start of the instruction before it */
};

struct __attribute__((packed)) hop {
    uint8_t load_ecx;
    uint32_t landing;
    uint8_t jump_rcx[2];
};

struct __attribute__((packed)) landing {
    struct wide load;
    uint8_t load_rcx[2];
    uint64_t next;
    struct wide jump;
};

/* Both ascending, by the module's own addresses. */
struct survey {
    const struct module *module;
    ARRAY(struct site) sites;
    extent_list fillers; /* that nothing runs through */
};

static bool is_c_library(const struct mapping *mapping)
{
    const struct module *module = mapping->module;
    return module && !module->traced && !(mapping->protection & PROT_WRITE) && !mapping->shared &&
           (!fnmatch("libc[.-]*", module->name, 0) || !fnmatch("libpthread*", module->name, 0));
}

static uint64_t skip_filler(const struct module *module, uint64_t address, uint64_t limit)
{
    for (size_t size;
         address < limit && (size = instruction_padding(module_bytes(module, address)));)
        address += size;
    return MIN(address, limit);
}

/* Unwinders know the return from a signal handler by its bytes. */
static bool returns_from_signal(const struct module *module, uint64_t site)
{
    uint32_t number = 0;
    module_read(module, site - sizeof number, &number, sizeof number);
    return number == SYS_rt_sigreturn;
}

/* Filler that a branch leads into is code. */
static void drop_entered(extent_list *fillers, size_t first, uint64_t target)
{
    for (size_t i = first; i < fillers->count; i++)
        if (extent_holds(fillers->items[i], target))
            fillers->items[i].end = target;
}

/* `limit` is where the next function starts. */
static void survey_function(struct survey *survey, struct extent function, uint64_t limit)
{
    const struct module *module = survey->module;
    size_t first = survey->fillers.count;
    ARRAY(uint64_t) targets = {0};
    bool has_table = false;
    struct flow flow;
    struct wide previous = {0};
    for (uint64_t address = function.start;
         address < function.end && instruction_flow(&flow, module_bytes(module, address), address);
         address = flow.next) {
        uint16_t instruction = 0;
        module_read(module, address, &instruction, sizeof instruction);
        if (instruction == SYSCALL_INSTRUCTION && !returns_from_signal(module, address))
            array_push(&survey->sites, (struct site){flow.next, previous});
        module_read(module, address, &previous, sizeof previous);
        has_table |= flow.kind == FLOW_INDIRECT_JUMP;
        array_push(&targets, flow.target);
        if (!flow_goes_on(&flow))
            array_push(&survey->fillers,
                       (struct extent){flow.next, skip_filler(module, flow.next, limit)});
    }
    array_each (target, &targets)
        drop_entered(&survey->fillers, first, *target);
    if (has_table)
        survey->fillers.count = first;
    array_free(&targets);
}

static bool may_be_near_site(const struct module *module, struct extent function)
{
    const uint16_t instruction = SYSCALL_INSTRUCTION;
    struct bytes code = module_bytes(module, function.start + INT8_MIN);
    size_t size = MIN(code.size, function.end - function.start + UINT8_MAX);
    return function.end - function.start <= FUNCTION_LIMIT && size &&
           memmem(code.data, size, &instruction, sizeof instruction);
}

static void survey_module(struct survey *survey)
{
    extent_list functions = {0};
    eh_frame_list(survey->module, &functions);
    array_sort(functions.items, functions.count, sizeof *functions.items);
    for (size_t i = 0; i + 1 < functions.count; i++) {
        struct extent function = functions.items[i];
        uint64_t limit = functions.items[i + 1].start;
        if (function.end <= limit && may_be_near_site(survey->module, function))
            survey_function(survey, function, limit);
    }
    array_free(&functions);
}

/* Room for a hop that starts within `reach`, or 0. */
static uint64_t take_room(extent_list *fillers, struct extent reach)
{
    size_t rank = array_rank(fillers->items, fillers->count, sizeof *fillers->items, reach.start);
    for (struct extent *filler = fillers->items + rank;
         filler < fillers->items + fillers->count && filler->start < reach.end; filler++) {
        uint64_t room = filler->end - sizeof(struct hop);
        if (room >= filler->start && room < reach.end)
            return filler->end = room;
    }
    return 0;
}

/* The process, and the next free place for a landing there. */
struct patcher {
    int memory;
    uint32_t landing;
    const struct mapping *mapping;
};

static bool put(const struct patcher *patcher, uint64_t address, const void *code, size_t size)
{
    const struct mapping *mapping = patcher->mapping;
    address += mapping->bias;
    return address >= mapping->start && address + size <= mapping->end &&
           pwrite(patcher->memory, code, size, (off_t)address) == (ssize_t)size;
}

/* Lead from `room` to the agent, by way of `first`. Returns whether it could. */
static bool lay_way(struct patcher *patcher, uint64_t room, struct wide first, uint64_t next)
{
    uint32_t place = patcher->landing;
    uint32_t end = place + sizeof(struct landing);
    struct landing landing = {
        first, {0x48, 0xb9}, next + patcher->mapping->bias, {0xe9, AGENT_GATE - end}};
    if (!room || end > AGENT_BASE + AGENT_CODE_SIZE)
        return false;
    patcher->landing = end;
    return pwrite(patcher->memory, &landing, sizeof landing, place) == sizeof landing &&
           put(patcher, room, &(struct hop){LOAD + GPR_RCX, place, {0xff, 0xe1}},
               sizeof(struct hop));
}

static bool replace_call(struct patcher *patcher, extent_list *fillers, struct site site)
{
    const struct wide nothing = {0x0f, 0x441f};
    uint64_t room = take_room(fillers, (struct extent){site.next + INT8_MIN, site.next + INT8_MAX});
    const uint8_t jump[SYSCALL_SIZE] = {0xeb, (uint8_t)(room - site.next)};
    return lay_way(patcher, room, nothing, site.next) &&
           put(patcher, site.next - sizeof jump, jump, sizeof jump);
}

static void replace_load(struct patcher *patcher, extent_list *fillers, struct site site)
{
    uint64_t call = site.next - SYSCALL_SIZE;
    uint64_t room = take_room(fillers, (struct extent){0, UINT64_MAX});
    struct wide jump = {0xe9, (uint32_t)(room - call)};
    if (lay_way(patcher, room, site.load, site.next))
        put(patcher, call - sizeof jump, &jump, sizeof jump);
}

static bool follows_load(const struct site *site)
{
    return (site->load.opcode & ~7) == LOAD;
}

void call_sites_redirect(const struct layout *layout, int memory)
{
    struct patcher patcher = {memory, AGENT_LANDINGS};
    array_each (mapping, &layout->mappings) {
        if (!is_c_library(mapping))
            continue;
        patcher.mapping = mapping;
        struct survey survey = {mapping->module};
        survey_module(&survey);
        /* Those that have no other way get the filler near them first. */
        array_each (site, &survey.sites)
            if (!follows_load(site))
                replace_call(&patcher, &survey.fillers, *site);
        array_each (site, &survey.sites)
            if (follows_load(site) && !replace_call(&patcher, &survey.fillers, *site))
                replace_load(&patcher, &survey.fillers, *site);
        array_free(&survey.sites);
        array_free(&survey.fillers);
    }
}
