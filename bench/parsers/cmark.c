#include <cmark.h>

#include "parse.h"

int parse(const char *text, size_t size)
{
    cmark_node_free(cmark_parse_document(text, size, CMARK_OPT_DEFAULT));
    return 0;
}
