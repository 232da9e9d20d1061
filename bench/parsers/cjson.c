#include <cjson/cJSON.h>

#include "parse.h"

int parse(const char *text, size_t size)
{
    cJSON *tree = cJSON_ParseWithLength(text, size);
    int status = tree == NULL;
    cJSON_Delete(tree);
    return status;
}
