#include "fuzz/crash/runtime_state.h"

#include <string.h>

#include "props/module.h"
#include "util/alloc.h"

#define PAGE          (4 * KIB)
#define WORD          sizeof(uint64_t)
#define MESSAGE_LIMIT (64 * KIB)

/* How much is searched below the thread pointer, where thread-local variables lie, and above it,
 * where glibc keeps the values of pthread keys. */
#define WORDS_BELOW 512
#define WORDS_ABOVE 192
/* How many libraries' thread-local variables are searched, and how many words of each. */
#define LIBRARY_LIMIT 128
#define BLOCK_WORDS   4

/* glibc copies its message to a new mapping, after the size of that. */
static char *read_message(const struct stack *stack, uint64_t address)
{
    const struct mapping *mapping = layout_find(&stack->layout, address);
    uint32_t size = (uint32_t)stack_word(stack, address);
    if (!mapping || mapping->inode || !size || size % PAGE || size > MESSAGE_LIMIT)
        return NULL;
    AUTO_FREE char *text = alloc_zeroed(size, 1);
    stack_read(stack, address + sizeof size, text, size - sizeof size);
    size_t length = strlen(text);
    return length && text[length - 1] == '\n' ? alloc_copy(text, length) : NULL;
}

static char *find_message(const struct stack *stack, uint64_t start, uint64_t end)
{
    char *message = NULL;
    uint64_t words[PAGE / WORD];
    /* Backwards: in a static program, glibc's variables follow the program's. */
    for (uint64_t at = ROUND_UP(end, PAGE); !message && at > start; at -= PAGE) {
        size_t count = stack_read(stack, at - PAGE, words, PAGE) / WORD;
        for (size_t i = 0; !message && i < count; i++)
            if (words[i] && words[i] % PAGE == 0)
                message = read_message(stack, words[i]);
    }
    return message;
}

char *runtime_abort_message(const struct stack *stack)
{
    /* The innermost frame sends the signal, so it is in the C library. */
    const struct mapping *code = layout_find(&stack->layout, stack->frames.items[0].pc);
    if (!code || !code->module)
        return NULL;
    char *message = NULL;
    array_each (segment, &code->module->segments)
        if (!message && segment->writable)
            message = find_message(stack, segment->start + code->bias, segment->end + code->bias);
    return message;
}

/* The end of __cxa_exception in the Itanium C++ ABI. */
struct exception {
    uint64_t type; /* for one that libstdc++ throws again: the first exception's object */
    uint64_t destructor, unexpected_handler, terminate_handler, next;
    int32_t handler_count, switch_value;
    uint64_t action, language_data, landing_pad, adjusted_object;
    uint64_t class; /* "GNUCC++" or "CLNGC++", then 1 if it is thrown again from a pointer */
    uint64_t unwinder[3];
};

#define GNU_CLASS  0x474e5543432b2b00
#define LLVM_CLASS 0x434c4e47432b2b00

/* The std::type_info of the exception whose header is at `address`, or 0 if there is none. */
static uint64_t exception_type(const struct stack *stack, uint64_t address)
{
    uint64_t class = stack_word(stack, address + offsetof(struct exception, class));
    if (class == GNU_CLASS)
        return stack_word(stack, address);
    if (class == GNU_CLASS + 1)
        return stack_word(stack, stack_word(stack, address) - sizeof(struct exception));
    /* libc++abi puts one or two words of its own first. */
    for (uint64_t start = address + WORD; start <= address + 2 * WORD; start += WORD) {
        class = stack_word(stack, start + offsetof(struct exception, class));
        if (class == LLVM_CLASS || class == LLVM_CLASS + 1)
            return stack_word(stack, start);
    }
    return 0;
}

static bool is_bad_alloc(const struct stack *stack, uint64_t header)
{
    static const char wanted[] = "St9bad_alloc";
    if (!layout_find(&stack->layout, header))
        return false;
    uint64_t type = exception_type(stack, header);
    char name[sizeof wanted] = "";
    if (type)
        stack_read(stack, stack_word(stack, type + WORD), name, sizeof name);
    return memcmp(name, wanted, sizeof name) == 0;
}

/* Whether one of the words from `start` points to the exception, or to a block that does. */
static bool leads_to_bad_alloc(const struct stack *stack, uint64_t start, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t word = stack_word(stack, start + i * WORD);
        if (is_bad_alloc(stack, word))
            return true;
        for (size_t j = 0; word && j < BLOCK_WORDS; j++)
            if (is_bad_alloc(stack, stack_word(stack, word + j * WORD)))
                return true;
    }
    return false;
}

bool runtime_has_bad_alloc(const struct stack *stack, uint64_t thread_pointer)
{
    if (leads_to_bad_alloc(stack, thread_pointer - WORDS_BELOW * WORD, WORDS_BELOW + WORDS_ABOVE))
        return true;
    /* glibc's table of them has entries of two words, and its length in the one before. */
    uint64_t table = stack_word(stack, thread_pointer + WORD);
    uint64_t libraries = MIN(stack_word(stack, table - 2 * WORD), LIBRARY_LIMIT);
    return leads_to_bad_alloc(stack, table + 2 * WORD, 2 * libraries);
}
