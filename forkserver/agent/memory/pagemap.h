/* pagemap.h: asks /proc/self/pagemap which pages are in use. */
#pragma once
#include "forkserver/agent/base/agent.h"

enum page_choice {
    PAGES_IN_USE, /* in memory or swap */
    PAGES_OWN,    /* and shared with no other process or file */
};

/* Call `visit` for those pages of `range`, ascending. Returns false if the kernel does not say. */
bool pagemap_scan(struct range range, enum page_choice choice, void (*visit)(uint64_t page));

/* Whether a scan costs by what is in use, as from Linux 6.7 on, and not by the range's size. */
bool pagemap_skips_holes(void);

/* The file describes the process that opened it, so close it before a fork. */
void pagemap_close(void);
