/* libFuzzer's entry point for the ELF reader and everything that analyses what it reads. */
#include "tests/props/fuzz_module.h"

#include <libelf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "props/symbols.h"
#include "props/tokens.h"
#include "util/alloc.h"
#include "util/file.h"

Elf *__real_elf_begin(int fd, Elf_Cmd command, Elf *archive);
Elf *__wrap_elf_begin(int fd, Elf_Cmd command, Elf *archive);

/* Reads the file into the heap, where ASan sees an access past its end. In a mapping it cannot. */
Elf *__wrap_elf_begin(int fd, Elf_Cmd command, Elf *archive)
{
    return __real_elf_begin(fd, command == ELF_C_READ_MMAP ? ELF_C_READ : command, archive);
}

static void analyse(const struct module *module)
{
    struct code *code = code_create(module);
    struct tokens tokens = {0};
    extent_list functions = {0};
    code_list_functions(code, &functions);
    array_each (function, &functions) {
        const struct symbol *symbol = symbols_find(module, function->start);
        struct graph *graph = graph_build(code, *function);
        if (symbol && !strlen(symbol->name))
            abort();
        array_each (block, &graph->blocks) {
            if (graph_find(graph, block->start) != block || !extent_holds(*function, block->start))
                abort();
            tokens_scan(&tokens, code, block);
        }
        graph_destroy(graph);
    }
    array_free(&functions);
    tokens_free(&tokens);
    code_destroy(code);
}

bool fuzz_module_analyse(struct bytes content)
{
    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
    if (write(fd, content.data, content.size) != (ssize_t)content.size)
        abort();
    AUTO_FREE char *path = alloc_format("/proc/self/fd/%d", fd);
    struct module *module;
    struct error error;
    if (module_open(&module, path, &error))
        return false;
    analyse(module);
    module_close(module);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_module_analyse((struct bytes){data, size});
    return 0;
}
