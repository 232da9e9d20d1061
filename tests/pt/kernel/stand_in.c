/* stand_in.c: a kernel module that registers an `intel_pt` PMU on a machine that has none.
 *
 * It traces by single-stepping whatever user code runs while one of its events is scheduled in, and
 * delivers the packets through the kernel's own AUX code. Page faults, interrupts, signals and task
 * switches are therefore the real ones. It fills the ring by regions, and interrupts and stops
 * where the real driver would. It is only fit for a throwaway virtual machine. */
#include <linux/kdebug.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>
#include <linux/user-return-notifier.h>
#include <linux/vmalloc.h>

#include <asm/debugreg.h>

MODULE_LICENSE("GPL"); /* the perf symbols are for no other modules */

#define PARAMETER(name, value)                                                                     \
    static uint name = (value);                                                                    \
    module_param(name, uint, 0644)

PARAMETER(filters, 2);     /* address ranges; only while loading */
PARAMETER(broadwell, 0);   /* one region at a time, and a PSB at each start; likewise */
PARAMETER(padding, 0);     /* PADs after each packet, to fill buffers quickly */
PARAMETER(psb_bytes, 999); /* between two PSBs, padding aside */
PARAMETER(overflow, 0);    /* one conditional branch in this many brings an overflow */
PARAMETER(gap, 1);         /* instructions that each overflow lasts */
PARAMETER(mute, 0);        /* send nothing, as under a hypervisor */
PARAMETER(lying, 0);       /* swap taken and not taken */
PARAMETER(spell, 0);       /* the last two spare each worker's first so many conditional branches */
PARAMETER(flood, 0);       /* PADs at the end of that spell, faster than any reader */
PARAMETER(old_filters, 0); /* refuse plain addresses, as older kernels do */
/* What it has seen, for the tests to read. */
PARAMETER(opened, 0); /* events that got a ring */
PARAMETER(truncations, 0);
PARAMETER(wraps, 0);
PARAMETER(interrupts, 0);
PARAMETER(ranges_set, 0);

#define WANTED_CONFIG      0x2801 /* pt, branch and noretcomp */
#define LONGEST_PSB_PERIOD 0x5000000
#define INTERRUPT_MARGIN   512 /* before the end of a single region */

enum header {
    TIP = 0x0d,
    TIP_PGE = 0x11,
    TIP_PGD = 0x01,
    FUP = 0x1d
};
enum kind {
    OTHER,
    CONDITIONAL,
    DIRECT,
    INDIRECT,
    SYSTEM_CALL,
    PUSHF,
    POPF,
    REP_MOVS,
    REP_STOS
};

struct instruction {
    ulong ip, next; /* `next` is set for conditional branches */
    enum kind kind;
    uint width; /* of a string instruction's elements */
};

/* It lies in a page before the ring. */
struct geometry {
    ulong size, region;
};

/* One CPU's trace hardware. */
struct unit {
    struct user_return_notifier notifier;
    struct perf_output_handle handle;
    struct perf_event *event; /* NULL while stopped */
    u8 *buffer;
    struct geometry ring;
    ulong written, interrupt_at, stop_at; /* from the handle's head */
    bool full;
    ulong last_ip;
    uint since_psb, gap_left;
    /* Of the task that last ran. Perf switches between threads without telling the PMU. */
    struct pt_regs *regs;
    bool on, restarted, stepped;
    bool forced;                /* the trap flag is ours, and the task must never see it */
    struct instruction pending; /* the one that user mode was last given to run */
    uint branches, results;     /* the second under a stop bit */
    u8 page[PAGE_SIZE];
};
static struct unit __percpu *units;

/* An event's own state. It is new in each worker. */
#define HAS_STARTED(event) ((event)->hw.config)
#define BRANCHES(event)    ((event)->hw.last_tag)

static bool is_faulty(const struct unit *unit, uint fault)
{
    return fault && unit->event && BRANCHES(unit->event) >= spell;
}

/* A full buffer cuts a packet short. */
static void put_byte(struct unit *unit, u8 byte)
{
    unit->full |= unit->written == unit->stop_at;
    if (unit->full)
        return;
    ulong place = (unit->handle.head + unit->written++) & (unit->ring.size - 1);
    wraps += place == unit->ring.size - 1;
    unit->buffer[place] = byte;
}

static void put(struct unit *unit, const void *packet, size_t size)
{
    if (!unit->event || unit->gap_left || is_faulty(unit, mute))
        return;
    unit->since_psb += size;
    for (size_t i = 0; i < size + padding; i++)
        put_byte(unit, i < size ? ((const u8 *)packet)[i] : 0);
}

static void end_output(struct unit *unit)
{
    if (!unit->event)
        return;
    if (unit->full) {
        truncations++;
        perf_aux_output_flag(&unit->handle, PERF_AUX_FLAG_TRUNCATED);
    }
    while (broadwell && unit->written >= unit->interrupt_at && unit->written < unit->stop_at)
        put_byte(unit, 0);
    perf_aux_output_end(&unit->handle, unit->written);
    unit->event = NULL;
    unit->on = false;
}

/* The hardware interrupts and stops only at the ends of regions. Returns whether there is room. */
static bool place_markers(struct unit *unit)
{
    ulong head = unit->handle.head;
    ulong region = unit->ring.region;
    ulong region_end = round_down(head, region) + region;
    ulong free_end = round_down(head + unit->handle.size + 1, region);
    if (free_end < region_end)
        return false;
    ulong stop = broadwell ? region_end : max(region_end, free_end - region);
    ulong wakeup = clamp(round_down(unit->handle.wakeup, region), region_end, stop);
    unit->stop_at = stop - head;
    unit->interrupt_at = broadwell ? max(stop - INTERRUPT_MARGIN, head) - head : wakeup - head;
    return true;
}

static void begin_output(struct unit *unit, struct perf_event *event)
{
    unit->buffer = perf_aux_output_begin(&unit->handle, event);
    if (!unit->buffer)
        return;
    unit->event = event;
    unit->ring = *(struct geometry *)(unit->buffer - PAGE_SIZE);
    unit->written = unit->interrupt_at = unit->stop_at = 0;
    unit->results = 1;
    unit->restarted = true;
    unit->full = !place_markers(unit);
    if (unit->full)
        end_output(unit);
}

static void put_results(struct unit *unit)
{
    if (unit->results > 1)
        put(unit, &(u8){unit->results << 1}, 1);
    unit->results = 1;
}

/* An `ip` of 0 is left out. */
static void put_ip(struct unit *unit, enum header header, ulong ip)
{
    ulong changed = ip ^ unit->last_ip;
    uint form = !ip ? 0 : changed >> 32 ? 3 : changed >> 16 ? 2 : 1;
    u64 packet = ip << 8 | form << 5 | header;
    put_results(unit);
    put(unit, &packet, 1 + 2 * form);
    unit->last_ip = ip ?: unit->last_ip;
}

static void put_result(struct unit *unit, bool taken)
{
    unit->results = unit->results << 1 | (taken != is_faulty(unit, lying));
    if (++BRANCHES(unit->event) == spell)
        for (uint i = 0; i < flood && !unit->full; i++)
            put_byte(unit, 0);
    if (overflow && ++unit->branches % overflow == 0)
        unit->gap_left = gap;
    if (unit->results >= 1 << 6)
        put_results(unit);
}

/* `ip` is 0 if tracing is off by now. */
static void end_gap(struct unit *unit, ulong ip)
{
    unit->gap_left = 0;
    unit->results = 1;
    unit->last_ip = 0;
    put(unit, "\x02\xf3", 2);
    if (ip)
        put_ip(unit, FUP, ip);
}

/* `ip` is 0 while tracing is off. */
static void put_psb(struct unit *unit, ulong ip)
{
    put_results(unit);
    put(unit, "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82", 16);
    unit->last_ip = unit->since_psb = 0;
    if (ip) {
        put(unit, "\x99\x20\x99\x01", 4); /* MODE.TSX, MODE.Exec */
        put_ip(unit, FUP, ip);
    }
    put(unit, "\x02\x03\x1c\x00\x02\x23", 6); /* CBR, PSBEND */
}

static bool passes(struct perf_event *event, ulong ip)
{
    struct perf_addr_filter *filter;
    const struct perf_addr_filter_range *range = event->addr_filter_ranges;
    struct list_head *list = &perf_event_addr_filters(event)->list;
    list_for_each_entry (filter, list, entry) {
        if (ip - range->start < range->size)
            return true;
        range++;
    }
    return list_empty(list);
}

static void enable(struct unit *unit, ulong ip)
{
    if (!unit->event || !passes(unit->event, ip))
        return;
    if (unit->restarted && (broadwell || !HAS_STARTED(unit->event)))
        put_psb(unit, 0);
    HAS_STARTED(unit->event) = true;
    if (unit->restarted) {
        put(unit, "\x02\x03\x1c\x00\x99\x01", 6); /* CBR, MODE.Exec */
        unit->last_ip = ULONG_MAX;
    }
    unit->restarted = false;
    unit->on = true;
    put_ip(unit, TIP_PGE, ip);
}

static void disable(struct unit *unit, ulong ip)
{
    put_ip(unit, TIP_PGD, ip);
    unit->on = false;
}

static struct instruction classify(ulong ip)
{
    u8 bytes[16] = {0};
    size_t first = min_t(size_t, sizeof bytes - 1, PAGE_SIZE - offset_in_page(ip));
    copy_from_user_nofault(bytes, (void __user *)ip, first);
    copy_from_user_nofault(bytes + first, (void __user *)ip + first, sizeof bytes - 1 - first);
    const u8 *op = bytes;
    while (op < bytes + 12 && (*op >> 4 == 4 || memchr("\x2e\x3e\x64\x65\x66\x67\xf2\xf3", *op, 8)))
        op++;
    ulong start = ip + (op - bytes);
    uint extension = op[1] >> 3 & 7;
    if (*op >> 4 == 7 || (*op & 0xfc) == 0xe0)
        return (struct instruction){ip, start + 2, CONDITIONAL};
    if (*op == 0x0f && op[1] >> 4 == 8)
        return (struct instruction){ip, start + 6, CONDITIONAL};
    if (*op == 0xe8 || *op == 0xe9 || *op == 0xeb)
        return (struct instruction){ip, .kind = DIRECT};
    if (*op == 0xc2 || *op == 0xc3 || (*op == 0xff && (extension == 2 || extension == 4)))
        return (struct instruction){ip, .kind = INDIRECT};
    if (*op == 0x0f && op[1] == 0x05)
        return (struct instruction){ip, .kind = SYSTEM_CALL};
    if (*op == 0x9c || *op == 0x9d)
        return (struct instruction){ip, .kind = *op == 0x9c ? PUSHF : POPF};
    bool bytewise = op == bytes + 1 && !(*op & 1);
    bool wordwise = op == bytes + 2 && bytes[1] == 0x48 && *op & 1;
    if (bytes[0] == 0xf3 && (bytewise || wordwise) && ((*op | 1) == 0xa5 || (*op | 1) == 0xab))
        return (struct instruction){ip, 0, *op < 0xaa ? REP_MOVS : REP_STOS, bytewise ? 1 : 8};
    return (struct instruction){ip, .kind = OTHER};
}

/* Each round of a string instruction would trap, so do most of them here. */
static void hasten(struct unit *unit, struct pt_regs *regs)
{
    bool moves = unit->pending.kind == REP_MOVS;
    uint width = unit->pending.width;
    while (regs->cx > 1 && !(regs->flags & X86_EFLAGS_DF)) {
        ulong size = min(regs->cx - 1, PAGE_SIZE / width) * width;
        if (!moves && width == 1)
            memset(unit->page, (u8)regs->ax, size);
        else if (!moves)
            memset64((u64 *)unit->page, regs->ax, size / width);
        else if (regs->di - regs->si < size ||
                 copy_from_user_nofault(unit->page, (void __user *)regs->si, size))
            return;
        if (copy_to_user_nofault((void __user *)regs->di, unit->page, size))
            return;
        regs->cx -= size / width;
        regs->di += size;
        regs->si += moves ? size : 0;
    }
}

/* The pending instruction has run, and led to `ip`. */
static void retire(struct unit *unit, ulong ip)
{
    enum kind kind = unit->pending.kind;
    bool taken =
        kind == DIRECT || kind == INDIRECT || (kind == CONDITIONAL && ip != unit->pending.next);
    if (!unit->on && taken)
        enable(unit, ip);
    else if (unit->on && taken && !passes(unit->event, ip))
        disable(unit, kind == CONDITIONAL ? 0 : ip);
    else if (unit->on && kind == CONDITIONAL)
        put_result(unit, taken);
    else if (unit->on && kind == INDIRECT)
        put_ip(unit, TIP, ip);

    if (unit->gap_left && !--unit->gap_left)
        end_gap(unit, unit->on ? ip : 0);
    else if (unit->on && !unit->gap_left && unit->since_psb > psb_bytes)
        put_psb(unit, ip);
}

/* The task has entered the kernel for some other reason than our step. */
static void interrupt(struct unit *unit)
{
    if (!unit->on)
        return;
    if (unit->pending.kind != SYSTEM_CALL || unit->regs->ip == unit->pending.ip)
        put_ip(unit, FUP, unit->pending.ip);
    disable(unit, 0);
}

static void stop_output(struct unit *unit)
{
    interrupt(unit);
    if (unit->gap_left)
        end_gap(unit, 0);
    end_output(unit);
}

/* As the driver's handler does: publish the packets, and go on if there is room. */
static void take_interrupt(struct unit *unit)
{
    struct perf_event *event = unit->event;
    interrupts++;
    stop_output(unit);
    begin_output(unit, event);
    unit->stepped = false;
}

static void take_back_flag(struct unit *unit)
{
    if (unit->forced)
        unit->regs->flags &= ~X86_EFLAGS_TF;
    unit->forced = false;
}

static int before_signals(struct kprobe *probe, struct pt_regs *regs)
{
    take_back_flag(this_cpu_ptr(units));
    return 0;
}

static int on_trap(struct notifier_block *block, ulong reason, void *data)
{
    const struct die_args *trap = data;
    struct pt_regs *regs = trap->regs;
    if (reason != DIE_DEBUG || !user_mode(regs) || !(*(ulong *)trap->err & DR_STEP))
        return NOTIFY_DONE;
    struct unit *unit = this_cpu_ptr(units);
    bool ours = unit->forced;
    unit->forced &= unit->pending.kind != POPF;
    take_back_flag(unit);
    if (ours && unit->pending.kind == PUSHF)
        copy_to_user_nofault((void __user *)regs->sp, &regs->flags, 2);
    if (ours && unit->pending.width && regs->ip == unit->pending.ip)
        hasten(unit, regs);
    if (unit->event)
        retire(unit, regs->ip);
    unit->pending = (struct instruction){regs->ip};
    unit->stepped = true;
    return ours ? NOTIFY_STOP : NOTIFY_DONE;
}

static void on_return_to_user(struct user_return_notifier *notifier)
{
    struct unit *unit = container_of(notifier, struct unit, notifier);
    struct pt_regs *regs = task_pt_regs(current);
    take_back_flag(unit);
    if (unit->event && unit->written >= unit->interrupt_at)
        take_interrupt(unit);
    if (!unit->stepped || regs != unit->regs || regs->ip != unit->pending.ip) {
        interrupt(unit);
        enable(unit, regs->ip);
    }
    unit->stepped = false;
    unit->regs = regs;
    if (!unit->event)
        return;
    unit->pending = classify(regs->ip);
    unit->forced = unit->pending.kind != SYSTEM_CALL && !(regs->flags & X86_EFLAGS_TF);
    regs->flags |= unit->forced ? X86_EFLAGS_TF : 0;
}

static void start(struct perf_event *event, int flags)
{
    struct unit *unit = this_cpu_ptr(units);
    perf_event_addr_filters_sync(event);
    begin_output(unit, event);
    unit->stepped = false;
}

static void stop(struct perf_event *event, int flags)
{
    struct unit *unit = this_cpu_ptr(units);
    take_back_flag(unit);
    stop_output(unit);
}

static int add(struct perf_event *event, int flags)
{
    if (this_cpu_ptr(units)->event)
        return -EBUSY;
    if (flags & PERF_EF_START)
        start(event, 0);
    return 0;
}

static void do_nothing(struct perf_event *event)
{
}

static int init_event(struct perf_event *event)
{
    if (event->attr.type != event->pmu->type)
        return -ENOENT;
    if (event->attr.config != (WANTED_CONFIG | (broadwell ? 0 : LONGEST_PSB_PERIOD)) ||
        !event->attr.exclude_kernel)
        return -EINVAL;
    return 0;
}

/* The pages as one range, after one that holds their geometry. */
static void *set_up_aux(struct perf_event *event, void **addresses, int count, bool overwrite)
{
    struct page **pages = overwrite ? NULL : kcalloc(count + 1, sizeof *pages, GFP_KERNEL);
    if (!pages)
        return NULL;
    pages[0] = alloc_page(GFP_KERNEL | __GFP_NOFAIL);
    for (int i = 0; i < count; i++)
        pages[i + 1] = virt_to_page(addresses[i]);
    struct geometry *range = vmap(pages, count + 1, VM_MAP, PAGE_KERNEL);
    kfree(pages);
    if (!range)
        return NULL;
    opened++;
    struct page *first = virt_to_page(addresses[0]);
    *range = (struct geometry){count * PAGE_SIZE,
                               PAGE_SIZE << (PagePrivate(first) ? page_private(first) : 0)};
    return (u8 *)range + PAGE_SIZE;
}

static void free_aux(void *buffer)
{
    struct page *first = vmalloc_to_page(buffer - PAGE_SIZE);
    vunmap(buffer - PAGE_SIZE);
    __free_page(first);
}

static int validate_filters(struct list_head *list)
{
    struct perf_addr_filter *filter;
    uint count = 0;
    list_for_each_entry (filter, list, entry) {
        if (old_filters && !filter->path.dentry)
            return -EINVAL;
        if (!filter->size || filter->action != PERF_ADDR_FILTER_ACTION_FILTER || ++count > filters)
            return -EOPNOTSUPP;
    }
    ranges_set = count;
    return 0;
}

PMU_EVENT_ATTR_STRING(pt, pt, "config:0");
PMU_EVENT_ATTR_STRING(noretcomp, noretcomp, "config:11");
PMU_EVENT_ATTR_STRING(branch, branch, "config:13");
PMU_EVENT_ATTR_STRING(psb_period, psb_period, "config:24-27");
PMU_EVENT_ATTR_STRING(psb_cyc, psb_cyc, "1");
PMU_EVENT_ATTR_STRING(psb_periods, psb_periods, "3f");

static struct attribute *formats[] = {&pt.attr.attr, &noretcomp.attr.attr, &branch.attr.attr,
                                      &psb_period.attr.attr, NULL};
static struct attribute *caps[] = {&psb_cyc.attr.attr, &psb_periods.attr.attr, NULL};
static const struct attribute_group format_group = {.name = "format", .attrs = formats};
static const struct attribute_group caps_group = {.name = "caps", .attrs = caps};
static const struct attribute_group *groups[] = {&format_group, &caps_group, NULL};

static struct pmu pmu = {
    .capabilities = PERF_PMU_CAP_EXCLUSIVE | PERF_PMU_CAP_ITRACE,
    .attr_groups = groups,
    .task_ctx_nr = perf_sw_context,
    .event_init = init_event,
    .add = add,
    .del = stop,
    .start = start,
    .stop = stop,
    .read = do_nothing,
    .setup_aux = set_up_aux,
    .free_aux = free_aux,
    .addr_filters_validate = validate_filters,
    .addr_filters_sync = do_nothing,
};

static struct notifier_block trap_notifier = {.notifier_call = on_trap};
static struct kprobe signal_probe = {.symbol_name = "get_signal", .pre_handler = before_signals};

static void hook_cpu(void *unused)
{
    this_cpu_ptr(units)->notifier.on_user_return = on_return_to_user;
    user_return_notifier_register(&this_cpu_ptr(units)->notifier);
}

static void unhook_cpu(void *unused)
{
    user_return_notifier_unregister(&this_cpu_ptr(units)->notifier);
}

static int __init load(void)
{
    units = alloc_percpu(struct unit);
    int status = units ? register_kprobe(&signal_probe) : -ENOMEM;
    if (status < 0)
        return status;
    register_die_notifier(&trap_notifier);
    on_each_cpu(hook_cpu, NULL, true);
    if (broadwell) {
        filters = 0;
        psb_cyc.event_str = "0";
        pmu.capabilities |= PERF_PMU_CAP_AUX_NO_SG;
    }
    pmu.nr_addr_filters = filters;
    return perf_pmu_register(&pmu, "intel_pt", -1);
}
module_init(load);

static void __exit unload(void)
{
    perf_pmu_unregister(&pmu);
    on_each_cpu(unhook_cpu, NULL, true);
    unregister_die_notifier(&trap_notifier);
    unregister_kprobe(&signal_probe);
    free_percpu(units);
}
module_exit(unload);
