/* A parser that does next to nothing, so that a campaign's time is the fuzzer's own. The first
 * four bytes choose one of CASES functions, and each function adds two edges. */
#include <stdint.h>
#include <string.h>

#include "parse.h"

#ifndef CASES
#define CASES 64
#endif
#define CASE_SIZE     8
#define QUOTE(text)   #text
#define DIGITS(macro) QUOTE(macro)

extern const char cases[];
__asm__(".text; .balign 8; cases: .rept " DIGITS(CASES) "; xor %eax, %eax; jnz 1f; nop; 1: ret;"
                                                        ".balign 8; .endr");

int parse(const char *text, size_t size)
{
    uint32_t choice = 0;
    memcpy(&choice, text, size < sizeof choice ? size : sizeof choice);
    return ((int (*)(void))(cases + choice % CASES * CASE_SIZE))();
}
