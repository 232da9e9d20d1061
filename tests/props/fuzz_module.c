/* libFuzzer's entry point for the ELF reader and everything that analyses what it reads. */
#include "tests/props/fuzz_module.h"

#include <string.h>

#include "props/symbols.h"
#include "props/tokens.h"
#include "util/alloc.h"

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
    struct module *module;
    struct error error;
    if (module_open_memory(&module, "input", content, &error))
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
