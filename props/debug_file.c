#include "props/debug_file.h"

#include <fcntl.h>
#include <unistd.h>

Dwfl_Module *debug_file_of(const struct module *module)
{
    static const Dwfl_Callbacks search = {.find_debuginfo = dwfl_standard_find_debuginfo};
    struct debug_index *index = module->debug;
    if (index->session)
        return index->module;
    index->session = dwfl_begin(&search);
    int fd = open(module->content, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    /* A debug link is relative to the path, wherever the content is. libdw keeps the descriptor. */
    index->module = dwfl_report_elf(index->session, module->name, module->path, fd, 0, true);
    if (!index->module)
        close(fd);
    dwfl_report_end(index->session, NULL, NULL);
    return index->module;
}
