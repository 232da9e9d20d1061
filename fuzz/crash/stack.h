/* stack.h: the call stack of a stopped thread, unwound with libdw. */
#pragma once
#include <sys/types.h>
#include <sys/user.h>

#include "props/eh_frame.h"
#include "props/layout.h"

#define STACK_FRAME_LIMIT 256

struct frame {
    uint64_t pc;                 /* in the process; a return address, unless `interrupted` */
    bool interrupted;            /* the innermost frame, or one that a signal stopped */
    const struct module *module; /* or NULL */
    uint64_t address;            /* in the module: within the instruction or the call */
    uint64_t function;           /* where its function starts in the module; else `address` */
    const char *symbol;          /* or NULL */
    bool in_allocator;           /* the checking allocator, which is no module */
};

typedef ARRAY(struct frame) frame_list;

static inline bool frame_is_same_function(const struct frame *a, const struct frame *b)
{
    return a->module == b->module && a->function == b->function;
}

struct stack {
    frame_list frames; /* innermost first */
    bool smashed;      /* the last frame's return address leads to no code */
    bool guessed;      /* some frame has no unwinding tables, so its callers may be missing */

    /* The process. Its memory can be read only until it goes on. */
    struct layout layout;
    int memory;
    pid_t thread;
    struct Dwfl *dwfl;
    struct functions **functions; /* by module; made on first need */
    uint32_t module_count;

    /* While unwinding: from where, and the frame that they belong to. */
    const struct user_regs_struct *registers;
    size_t first_unwound;
};

/* The mappings of the process of `thread`, as a stack has them. */
void stack_read_layout(struct layout *layout, struct program *program, pid_t thread);

/* Look at the process of `thread`. `stack` must not move until it is closed. */
void stack_open(struct stack *stack, struct program *program, pid_t thread);
/* Let go of the process. Only the frames are left, and the stack may then move. */
void stack_keep_frames(struct stack *stack);
/* Does nothing to a zeroed stack. */
void stack_close(struct stack *stack);

/* Replace the frames by those that start from `registers`. */
void stack_unwind(struct stack *stack, const struct user_regs_struct *registers);

/* Copy up to `size` bytes of the process. Returns how many there were. */
size_t stack_read(const struct stack *stack, uint64_t address, void *out, size_t size);
/* The word at `address`, or 0. */
uint64_t stack_word(const struct stack *stack, uint64_t address);
bool stack_is_code(const struct stack *stack, uint64_t address);
/* Whether `address` is code that follows a call. */
bool stack_is_return_address(const struct stack *stack, uint64_t address);

/* Where the function of `frame` lies in the process; empty if that is unknown. */
struct extent stack_function(const struct stack *stack, const struct frame *frame);

/* The frame that `pc` would have. */
struct frame stack_frame_at(const struct stack *stack, uint64_t pc, bool interrupted);
