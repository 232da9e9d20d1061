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

struct __attribute__((packed)) site {
    uint8_t jump;
    int8_t distance;
};

struct __attribute__((packed)) hop {
    uint8_t load_ecx;
    uint32_t landing;
    uint8_t jump_rcx[2];
};

struct __attribute__((packed)) landing {
    uint8_t load_rcx[2];
    uint64_t next;
    uint8_t jump;
    int32_t distance;
};

/* Both ascending, by the module's own addresses. */
struct survey {
    const struct module *module;
    ARRAY(uint64_t) sites;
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
    for (uint64_t address = function.start;
         address < function.end && instruction_flow(&flow, module_bytes(module, address), address);
         address = flow.next) {
        uint16_t instruction = 0;
        module_read(module, address, &instruction, sizeof instruction);
        if (instruction == SYSCALL_INSTRUCTION && !returns_from_signal(module, address))
            array_push(&survey->sites, address);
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

/* Room for a hop that a short jump from `next` reaches, or 0. */
static uint64_t take_room(extent_list *fillers, uint64_t next)
{
    size_t rank =
        array_rank(fillers->items, fillers->count, sizeof *fillers->items, next + INT8_MIN - 1);
    for (struct extent *filler = fillers->items + rank;
         filler < fillers->items + fillers->count && filler->start <= next + INT8_MAX; filler++) {
        uint64_t room = filler->end - sizeof(struct hop);
        if (room >= filler->start && room <= next + INT8_MAX)
            return filler->end = room;
    }
    return 0;
}

static bool put(int memory, uint64_t address, const void *code, size_t size)
{
    return pwrite(memory, code, size, (off_t)address) == (ssize_t)size;
}

/* Returns whether it took the room at `place` for its landing. The addresses are the process's. */
static bool redirect(int memory, uint64_t next, uint64_t room, uint32_t place)
{
    struct landing landing = {
        {0x48, 0xb9}, next, 0xe9, (int32_t)(AGENT_GATE - place - sizeof landing)};
    struct hop hop = {0xb9, place, {0xff, 0xe1}};
    struct site site = {0xeb, (int8_t)(room - next)};
    return put(memory, place, &landing, sizeof landing) && put(memory, room, &hop, sizeof hop) &&
           put(memory, next - sizeof site, &site, sizeof site);
}

void call_sites_redirect(const struct layout *layout, int memory)
{
    uint32_t place = AGENT_LANDINGS;
    array_each (mapping, &layout->mappings) {
        if (!is_c_library(mapping))
            continue;
        struct survey survey = {mapping->module};
        survey_module(&survey);
        struct extent mapped = {mapping->start - mapping->bias, mapping->end - mapping->bias};
        array_each (site, &survey.sites) {
            uint64_t next = *site + SYSCALL_SIZE;
            uint64_t room = take_room(&survey.fillers, next);
            bool fits = place + sizeof(struct landing) <= AGENT_BASE + AGENT_CODE_SIZE;
            if (fits && extent_holds(mapped, *site) && extent_holds(mapped, room) &&
                redirect(memory, next + mapping->bias, room + mapping->bias, place))
                place += sizeof(struct landing);
        }
        array_free(&survey.sites);
        array_free(&survey.fillers);
    }
}
