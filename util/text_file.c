#include "util/text_file.h"

#include <stdlib.h>

#include "util/alloc.h"
#include "util/file.h"

FILE *text_file_open(struct text_file *file)
{
    file->stream = open_memstream(&file->text, &file->size);
    if (!file->stream)
        abort(); /* out of memory, as in util/alloc.h */
    return file->stream;
}

int text_file_save(struct text_file *file, const char *directory, const char *name,
                   struct error *error)
{
    if (fclose(file->stream))
        abort();
    AUTO_FREE char *text = file->text;
    AUTO_FREE char *path = alloc_format("%s/%s", directory, name);
    return file_write(path, (struct bytes){(const uint8_t *)text, file->size}, error);
}
