/* Maps as many megabytes as each digit of its input says, and exits with a hash of the addresses.
 */
#include "scenario.h"

int main(int argc, char **argv)
{
    uint64_t hash = 0;
    FILE *input = fopen(argv[argc - 1], "r");
    for (int digit; (digit = getc(input)) != EOF;)
        hash = hash * 31 + (uintptr_t)map_anonymous(NULL, (size_t)(digit - '0') << 20, MAP_PRIVATE);
    return (int)(hash % 97);
}
