/* own_code.h: tells the program's frames from those of the language runtimes. */
#pragma once
#include "fuzz/crash/stack.h"

/* In a stripped program, that includes whatever runtime is linked into it. */
bool frame_is_own(const struct frame *frame);
