#include "soft/runtime/processor.h"

#include <cpuid.h>

#include "forkserver/agent/base/link.h"
#include "soft/runtime/log.h"

static uint32_t current_cpu(void)
{
    uint32_t cpu = 0;
    sys(SYS_getcpu, &cpu, 0, 0);
    return cpu;
}

/* `wanted` has its question filled in. */
static void answer(struct cpuid_answer *wanted)
{
    struct cpuid_answer *answers = SOFT_REPORTS->cpuid_answers;
    for (size_t i = 0; i < MIN(SOFT_REPORTS->cpuid_count, CPUID_ANSWER_LIMIT); i++) {
        if (!memcmp(&answers[i], wanted, offsetof(struct cpuid_answer, eax))) {
            *wanted = answers[i];
            return;
        }
    }
    __cpuid_count(wanted->leaf, wanted->subleaf, wanted->eax, wanted->ebx, wanted->ecx,
                  wanted->edx);
    if (current_cpu() != wanted->cpu)
        return;
    /* A process that is killed here leaves no half of an answer. */
    uint32_t count = SOFT_REPORTS->cpuid_count % CPUID_ANSWER_LIMIT;
    STORE(SOFT_REPORTS->cpuid_count, count);
    __asm__ volatile("" ::: "memory");
    answers[count] = *wanted;
    STORE(SOFT_REPORTS->cpuid_count, count + 1);
}

void processor_identify(struct registers *registers)
{
    struct cpuid_answer wanted = {current_cpu(), (uint32_t)registers->rax,
                                  (uint32_t)registers->rcx};
    link_lock();
    answer(&wanted);
    link_unlock();
    registers->rax = wanted.eax;
    registers->rbx = wanted.ebx;
    registers->rcx = wanted.ecx;
    registers->rdx = wanted.edx;
}
