#include "fuzz/crash/own_code.h"

#include <fnmatch.h>

#include "props/module.h"

/* Functions of the runtimes, as they are named when linked into the program. */
static const char *const runtime_names[] = {
    "abort", "raise", "gsignal", "kill", "tgkill", "pthread_kill", "exit", "_exit", "_Exit",
    "malloc", "calloc", "realloc", "free", "cfree", "malloc_printerr", "munmap_chunk", "_int_*",
    "__pthread_kill*", "__assert*", "__libc_*", "__stack_chk_fail*", "__fortify_fail*",
    "__chk_fail", "__*_chk", "__mem*", "__str*", "__stp*", "__wcs*", "__restore_sigs",
    "__run_exit_handlers", "memcpy", "memmove", "memset", "memcmp", "strlen", "strcpy", "read",
    "write", "readv", "writev", "pread*", "pwrite*", "recv", "recvfrom", "fread", "fwrite", "_IO_*",
    "__GI_*",
    /* C++ */
    "__cxa_*", "_ZSt9terminatev", "_ZSt*__throw_*", "_ZN10__cxxabiv1*", "_ZN9__gnu_cxx27__verbose*",
    "_Zd[la]Pv*", "__clang_call_terminate",
    /* The sanitizers */
    "__[atm]san_*", "__ubsan_*", "__sanitizer_*", "__interceptor_*", "_ZN6__[atm]san*",
    "_ZN7__ubsan*", "_ZN11__sanitizer*",
    /* Rust and Go */
    "*rust_panic*", "*rust_start_panic*", "*rust_begin_unwind*", "*rust_abort*",
    "*4core9panicking*", "*3std9panicking*", "*3std3sys*", "*3std7process5abort*", "runtime.*"};

bool frame_is_own(const struct frame *frame)
{
    if (!frame->module || !frame->module->traced)
        return false;
    for (size_t i = 0; frame->symbol && i < COUNT_OF(runtime_names); i++)
        if (fnmatch(runtime_names[i], frame->symbol, 0) == 0)
            return false;
    return true;
}
