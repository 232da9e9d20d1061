#include <yaml.h>

#include "parse.h"

int parse(const char *text, size_t size)
{
    yaml_parser_t parser;
    yaml_document_t document;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    int loaded = yaml_parser_load(&parser, &document);
    if (loaded)
        yaml_document_delete(&document);
    yaml_parser_delete(&parser);
    return !loaded;
}
