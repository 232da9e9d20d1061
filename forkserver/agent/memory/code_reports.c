#include "forkserver/agent/memory/code_reports.h"

#include "forkserver/agent/base/link.h"

static uint64_t program_key; /* 0 for that of the snapshot */

/* Code becomes a module only once its data is there too. An unpacker then unmaps what it is done
 * with, so the first munmap after new code is reported as well. */
static bool may_be_unpacking;

void code_reports_begin_program(uint64_t key)
{
    program_key = key;
}

static void report(struct range reprotected)
{
    if (!ORDERS->reports_mappings)
        return;
    if (agent.runtime)
        agent.runtime->before_report();
    link_lock();
    FAMILY->reported_program = program_key;
    struct reprotected *copy = &REPORTS->reprotected;
    size_t wanted = MIN(range_size(reprotected), sizeof copy->bytes);
    bool is_readable = !sys_copy(copy->bytes, (void *)reprotected.start, wanted);
    copy->start = reprotected.start;
    copy->size = is_readable ? range_size(reprotected) : 0;
    link_describe_maps();
    link_request(REQUEST_MAPPED);
    link_unlock();
}

void code_reports_note_code(struct range reprotected)
{
    report(reprotected);
    may_be_unpacking = true;
}

void code_reports_note_unmapping(void)
{
    if (may_be_unpacking)
        report((struct range){0});
    may_be_unpacking = false;
}

void code_reports_resume(void)
{
    if (FAMILY->reported_program != program_key)
        report((struct range){0});
}
