/* exec.h: execve, such that the new program has the agent too.
 *
 * The kernel is given the stub in place of the program: an executable that holds only the agent.
 * So the process is renewed in every way as usual, and the agent then loads the program itself
 * (loader.h). A program that it could not load is started as it is, and runs as a stranger. */
#pragma once
#include "forkserver/agent/base/agent.h"

/* execve or execveat. */
call_maker exec_program;
