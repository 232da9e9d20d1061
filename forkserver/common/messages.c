#include "forkserver/common/messages.h"

#include <string.h>

bool messages_next(struct bytes *rest, struct bytes *message)
{
    uint32_t size;
    if (rest->size < MESSAGE_HEADER)
        return false;
    __builtin_memcpy(&size, rest->data, sizeof size);
    if (size > rest->size - MESSAGE_HEADER)
        return false;
    *message = (struct bytes){rest->data + MESSAGE_HEADER, size};
    *rest = (struct bytes){message->data + size, rest->size - MESSAGE_HEADER - size};
    return true;
}

bool messages_are_whole(struct bytes input)
{
    for (struct bytes message; messages_next(&input, &message);)
        continue;
    return !input.size;
}

size_t messages_count(struct bytes input)
{
    size_t count = 0;
    for (struct bytes message; messages_next(&input, &message);)
        count++;
    return count;
}

struct bytes messages_get(struct bytes input, size_t index)
{
    struct bytes message = {input.data};
    for (size_t i = 0; i <= index; i++)
        messages_next(&input, &message);
    return message;
}

uint8_t *messages_put_header(uint8_t *place, size_t size)
{
    uint32_t header = (uint32_t)size;
    __builtin_memcpy(place, &header, sizeof header);
    return place + sizeof header;
}

uint8_t *messages_put(uint8_t *place, struct bytes message)
{
    place = messages_put_header(place, message.size);
    if (message.size)
        memcpy(place, message.data, message.size);
    return place + message.size;
}
