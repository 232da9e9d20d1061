/* borrowed.c: asks the allocator of a library for too much. Arguments: LIBRARY FUNCTION. */
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv)
{
    void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    void *(*allocate)(size_t) = library ? (void *(*)(size_t))dlsym(library, argv[2]) : NULL;
    return !allocate || !allocate((size_t)1 << 60);
}
