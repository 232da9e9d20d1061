/* loader FIRST.so SECOND.so INPUT */
#include "scenario.h"

#include <dlfcn.h>

static char **libraries;

static int square(int value)
{
    return value * value;
}

static void *use(int index)
{
    void *library = dlopen(libraries[index], RTLD_NOW);
    CHECK(library);
    int (*run)(int (*)(int), int) = dlsym(library, "plugin_run");
    printf("%d\n", run(square, 10));
    return library;
}

SCENARIO(second)
{
    use(1);
}

SCENARIO(same_address)
{
    dlclose(use(0));
    dlclose(use(1));
}

SCENARIO(other_address)
{
    dlclose(use(0));
    use(1);
    use(0);
}

int main(int argc, char **argv)
{
    libraries = argv + 1;
    return scenario_main(argv[argc - 1]);
}
