#include "forkserver/agent/programs/stub.h"

#include <elf.h>
#include <sys/resource.h>
#include <unistd.h>

#define DATA_START (AGENT_BASE + AGENT_CODE_SIZE)

/* From agent.ld and start.S. */
extern const uint8_t agent_code_end[], agent_data_end[], agent_program_entry[];

/* Being initialized, these are part of the stub. */
static struct {
    int stub, channel;
    uint64_t address_limit;
} inherited = {-1, -1, 0};

struct headers {
    Elf64_Ehdr file;
    Elf64_Phdr code, data, stack;
};

static Elf64_Phdr segment_of(uint32_t flags, uint64_t start, const uint8_t *end, size_t size)
{
    return (Elf64_Phdr){PT_LOAD,
                        flags,
                        .p_offset = PAGE + start - AGENT_BASE,
                        .p_vaddr = start,
                        .p_filesz = (uint64_t)end - start,
                        .p_memsz = size,
                        .p_align = PAGE};
}

static long write_segment(const Elf64_Phdr *segment)
{
    return sys(SYS_pwrite64, inherited.stub, segment->p_vaddr, segment->p_filesz,
               segment->p_offset);
}

static int keep_across_exec(long fd)
{
    int hidden = sys_hide(fd);
    sys(SYS_fcntl, hidden, F_SETFD, 0);
    /* Both files are sealed at their size, so a stray write fails. */
    sys(SYS_lseek, hidden, INT32_MAX, SEEK_SET);
    return hidden;
}

static uint64_t address_limit(void)
{
    struct rlimit limit = {0};
    sys(SYS_getrlimit, RLIMIT_AS, &limit);
    return limit.rlim_cur;
}

long stub_snapshot(int channel)
{
    inherited.channel = keep_across_exec(channel);
    inherited.stub = keep_across_exec(sys(SYS_memfd_create, "slime-agent", MFD_ALLOW_SEALING));
    inherited.address_limit = address_limit();
    const struct headers headers = {
        {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         ET_EXEC,
         EM_X86_64,
         EV_CURRENT,
         .e_entry = (uint64_t)agent_program_entry,
         .e_phoff = sizeof(Elf64_Ehdr),
         .e_ehsize = sizeof(Elf64_Ehdr),
         .e_phentsize = sizeof(Elf64_Phdr),
         .e_phnum = 3},
        segment_of(PF_R | PF_X, AGENT_BASE, agent_code_end, (uint64_t)agent_code_end - AGENT_BASE),
        segment_of(PF_R | PF_W, DATA_START, agent_data_end, AGENT_SIZE - AGENT_CODE_SIZE),
        {PT_GNU_STACK, PF_R | PF_W},
    };
    long result = MIN(inherited.channel, inherited.stub);
    if (result < 0 ||
        (result = sys(SYS_pwrite64, inherited.stub, &headers, sizeof headers, 0)) < 0 ||
        (result = write_segment(&headers.code)) < 0 || (result = write_segment(&headers.data)) < 0)
        return result;
    return sys(SYS_fcntl, inherited.stub, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE);
}

int stub_descriptor(void)
{
    return inherited.stub;
}

int stub_channel(void)
{
    return inherited.channel;
}

bool stub_can_start(void)
{
    return sys(SYS_fcntl, inherited.channel, F_GETFD) == 0 &&
           sys(SYS_fcntl, inherited.stub, F_GETFD) == 0 &&
           address_limit() >= inherited.address_limit;
}
