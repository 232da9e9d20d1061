#include <expat.h>

#include "parse.h"

int parse(const char *text, size_t size)
{
    XML_Parser parser = XML_ParserCreate(NULL);
    XML_SetHashSalt(parser, 1); /* a random salt would make coverage vary for both fuzzers */
    int status = XML_Parse(parser, text, (int)size, 1) != XML_STATUS_OK;
    XML_ParserFree(parser);
    return status;
}
