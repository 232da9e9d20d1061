#include "forkserver/agent/calls.h"

#include "forkserver/agent/base/link.h"
#include "forkserver/agent/files/files.h"
#include "forkserver/agent/streaks.h"
#include "forkserver/caller/table.h"

#define REQUEST ((struct mutator_request *)REPORTS->tracer)
_Static_assert(sizeof *REQUEST <= sizeof REPORTS->tracer, "it must fit");

/* What the program has read on its way to the function, and may go on reading. */
static struct bytes file_content;

long calls_snapshot(void)
{
    long file = sys(SYS_open, ORDERS->input_path, O_RDONLY);
    long size = sys(SYS_lseek, file, 0, SEEK_END);
    long copy =
        sys(SYS_mmap, 0, MAX(size, 1), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    size = sys(SYS_pread64, file, copy, size, 0);
    file_content = (struct bytes){(const uint8_t *)copy, (size_t)MAX(size, 0)};
    sys(SYS_close, file);
    return MIN(copy, 0);
}

void calls_begin_run(struct bytes input, struct registers *registers)
{
    streaks_begin_run();
    files_begin_run(file_content);
    registers->rip += SYSCALL_SIZE;
    registers->rdi = (uint64_t)input.data;
    registers->rsi = input.size;
}

static void send_request(bool is_result, const uint8_t *data, size_t size, size_t capacity)
{
    REQUEST->is_result = is_result;
    REQUEST->capacity = (uint32_t)MIN(capacity, MUTATOR_SIZE_LIMIT);
    REQUEST->size = (uint32_t)MIN(size, REQUEST->capacity);
    sys_copy(REQUEST->data, data, REQUEST->size);
    link_request(REQUEST_TRACER);
}

/* The target calls these two as it would its own functions. */

static size_t mutate(uint8_t *data, size_t size, size_t capacity)
{
    send_request(false, data, size, capacity);
    size = MIN(REQUEST->size, capacity);
    sys_copy(data, REQUEST->data, size);
    return size;
}

static void deliver(const uint8_t *data, size_t size)
{
    send_request(true, data, size, size);
}

void calls_begin_mutation(struct bytes input, struct registers *registers)
{
    static const struct mutator_link link = {mutate, deliver};
    calls_begin_run(input, registers);
    registers->rdx = (uint64_t)&link;
}
