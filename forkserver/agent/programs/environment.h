/* environment.h: keeps the checking allocator in a program that a run starts. */
#pragma once

/* The environment to give in place of `given`. It is valid until the next call. */
long environment_with_preload(long given);
