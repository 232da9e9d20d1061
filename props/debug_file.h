/* debug_file.h: finds a module's debugging information as libdw does: in the file itself, by build
 * id, by .gnu_debuglink, and at the servers of DEBUGINFOD_URLS. The search may take long, and what
 * it finds differs between machines. So it is only for what people read, and decides nothing. */
#pragma once
#include "props/debug_index.h"
#include "props/module.h"

/* libdw's handle for the module at its ELF addresses, or NULL. It lasts as long as the module. */
Dwfl_Module *debug_file_of(const struct module *module);
