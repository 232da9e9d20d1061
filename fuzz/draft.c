#include "fuzz/draft.h"

#include <stdlib.h>

#include "util/alloc.h"
#include "util/file.h"

FILE *draft_open(struct draft *draft)
{
    draft->stream = open_memstream(&draft->text, &draft->size);
    if (!draft->stream)
        abort(); /* out of memory, as in util/alloc.h */
    return draft->stream;
}

int draft_save(struct draft *draft, const char *directory, const char *name, struct error *error)
{
    if (fclose(draft->stream))
        abort();
    AUTO_FREE char *text = draft->text;
    AUTO_FREE char *path = alloc_format("%s/%s", directory, name);
    return file_write(path, (struct bytes){(const uint8_t *)text, draft->size}, error);
}
