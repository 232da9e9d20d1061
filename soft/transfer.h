/* transfer.h: the translation of branches whose destination is known only at run time, and of
 * the entries at which they arrive.
 *
 * The stack holds the original return addresses. A call pushes that address and then makes a real
 * call, whose own return address the callee drops; a return pushes its chain's first entry and
 * makes a real return. The entry for a return address directly follows the call, so the processor
 * predicts returns as it does in the original. */
#pragma once
#include "soft/translation.h"

/* Note an edge or a branch, as the mode asks. */
void transfer_count(struct unit *unit, location branch, uint64_t destination);
void transfer_log(struct unit *unit, enum branch_kind kind, uint64_t from, uint64_t to);

/* An indirect jump or call. A call is followed by transfer_entry() for its return. */
void transfer_indirect(struct unit *unit, const struct instruction *instruction,
                       const uint8_t *code, bool counted);
void transfer_return(struct unit *unit, const struct instruction *instruction);
/* Drop the address that the translation's own call has pushed, below the original one. */
void transfer_begin_callee(struct unit *unit);
/* A jump to `address` that goes through the chains, because no link can lead there. */
void transfer_far(struct unit *unit, uint64_t address);

/* The entry for `site` to `address`; the translation of that address must follow. Returns the
 * entry, for transfer_publish() once that is complete. */
struct chain_entry transfer_entry(struct unit *unit, uint32_t site, uint64_t address);
void transfer_publish(struct unit *unit, uint32_t site, uint64_t address, struct chain_entry entry);

/* The entry that has been published and is still good, or NULL. */
const struct chain_entry *transfer_find(struct unit *unit, uint32_t site, uint64_t address);
