#include "forkserver/common/output_hash.h"

#include <sys/uio.h>
#include <unistd.h>

#include "util/rng.h"

static uint64_t hash_byte(uint8_t byte)
{
    uint64_t hash = rng_next(&(struct rng){byte});
    bool in_number = byte == ' ' || (byte >= '0' && byte <= '9');
    return in_number ? hash << 32 : hash;
}

static uint64_t hash_memory(const struct world_host *host, long address, size_t size)
{
    uint64_t sum = 0;
    uint8_t bytes[4 * KIB];
    for (size_t done = 0; done < size; done += sizeof bytes) {
        size_t part = MIN(size - done, sizeof bytes);
        if (!host->read(host, address + (long)done, bytes, part))
            break;
        for (size_t i = 0; i < part; i++)
            sum += hash_byte(bytes[i]);
    }
    return sum;
}

uint64_t output_hash_of(const struct world_host *host, const struct call *call)
{
    const long *argument = call->argument;
    if (!host->alone && (int)argument[0] != STDOUT_FILENO && (int)argument[0] != STDERR_FILENO)
        return 0;
    if (call->number == SYS_write || call->number == SYS_pwrite64)
        return hash_memory(host, argument[1], (size_t)argument[2]);
    if (call->number != SYS_writev)
        return 0;
    uint64_t sum = 0;
    struct iovec part;
    for (long i = 0; i < MIN(argument[2], UIO_MAXIOV); i++)
        if (host->read(host, argument[1] + i * (long)sizeof part, &part, sizeof part))
            sum += hash_memory(host, (long)part.iov_base, part.iov_len);
    return sum;
}
