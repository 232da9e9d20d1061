/* Maps and unmaps memory in every run, and then reads it if the input's first byte is odd. */
#include "scenario.h"

int main(int argc, char **argv)
{
    int byte = fgetc(fopen(argv[argc - 1], "r"));
    volatile char *memory = map_anonymous(NULL, 16 * PAGE, MAP_PRIVATE);
    memory[0] = 1;
    munmap((void *)memory, 16 * PAGE);
    return byte & 1 ? memory[0] : 0;
}
