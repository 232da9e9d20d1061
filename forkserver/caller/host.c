/* host.c: the program in which a bare library runs. It loads the library, which argv[0] names, and
 * then stops for the fuzzer to send it on to the caller (table.h). */
#include <dlfcn.h>
#include <stdio.h>

#include "forkserver/caller/table.h"

/* What a library that was built for libFuzzer or AFL++ expects of its program.
 * NOLINTBEGIN(bugprone-reserved-identifier) */
#define HOOK(name)                                                                                 \
    void __sanitizer_cov_##name(void);                                                             \
    void __sanitizer_cov_##name(void)                                                              \
    {                                                                                              \
    }
#define SIZED_HOOKS(name) HOOK(name##1) HOOK(name##2) HOOK(name##4) HOOK(name##8) HOOK(name##16)
/* clang-format off */
SIZED_HOOKS(trace_cmp) SIZED_HOOKS(trace_const_cmp) SIZED_HOOKS(load) SIZED_HOOKS(store)
HOOK(trace_cmpf) HOOK(trace_cmpd) HOOK(trace_switch) HOOK(trace_div4) HOOK(trace_div8)
HOOK(trace_gep) HOOK(trace_pc) HOOK(trace_pc_indir) HOOK(trace_pc_guard) HOOK(trace_pc_guard_init)
HOOK(8bit_counters_init) HOOK(bool_flag_init) HOOK(pcs_init) HOOK(cfs_init)

static uint8_t afl_map[2 * MIB];
/* clang-format on */
uint8_t *__afl_area_ptr = afl_map;
_Thread_local uint32_t __afl_prev_loc[16];
_Thread_local uintptr_t __sancov_lowest_stack;
/* NOLINTEND(bugprone-reserved-identifier) */

default_mutator LLVMFuzzerMutate;
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity)
{
    return ((const struct caller_table *)CALLER_TABLE)->default_mutate(data, size, capacity);
}

/* At the breakpoint, the stack is as at the entry of a function. */
__attribute__((naked, noinline)) static void stop_for_fuzzer(__attribute__((unused)) uint64_t mark)
{
    __asm__("int3; ret");
}

int main(int argc, char **argv)
{
    void *library = dlopen(argv[0], RTLD_NOW | RTLD_GLOBAL);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    int (*initialize)(int *argc, char ***argv) = dlsym(library, "LLVMFuzzerInitialize");
    if (initialize)
        initialize(&argc, &argv);
    stop_for_fuzzer(HOST_MARK);
    return 1;
}
