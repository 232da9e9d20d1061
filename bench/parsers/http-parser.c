#include <http_parser.h>

#include "parse.h"

int parse(const char *text, size_t size)
{
    http_parser parser;
    http_parser_settings settings;
    http_parser_init(&parser, HTTP_BOTH);
    http_parser_settings_init(&settings);
    return http_parser_execute(&parser, &settings, text, size) != size;
}
