/* A libFuzzer target for the dictionary reader. */
#include "fuzz/mutate/dictionary.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dictionary dictionary = {0};
    size_t lines =
        dictionary_parse(&dictionary, (struct bytes){data, size}, "input", 5, &(struct notes){0});
    if (dictionary.tokens[TOKEN_USER].count > lines || dictionary.text.count > size)
        abort();
    dictionary_free(&dictionary);
    return 0;
}
