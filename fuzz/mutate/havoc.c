#include "fuzz/mutate/havoc.h"

#include "fuzz/mutate/operators_block.h"
#include "fuzz/mutate/operators_text.h"
#include "fuzz/mutate/operators_value.h"
#include "util/alloc.h"

#define DONOR_MUTANTS 16
#define TEXT_SAMPLE   512

static mutation_operator *const operators[] = {
    mutate_flip_bit,         mutate_flip_bits,      mutate_invert,          mutate_random_byte,
    mutate_step_byte,        mutate_add_8,          mutate_add_16,          mutate_add_wide,
    mutate_boundary_8,       mutate_boundary_16,    mutate_boundary_wide,   mutate_length_field,
    mutate_delete,           mutate_delete_byte,    mutate_insert_byte,     mutate_insert_copy,
    mutate_insert_fill,      mutate_overwrite_copy, mutate_overwrite_fill,  mutate_swap,
    mutate_repeat,           mutate_insert_token,   mutate_overwrite_token, mutate_splice_insert,
    mutate_splice_overwrite, mutate_splice_tail,    mutate_number,          mutate_character,
    mutate_replace_word,     mutate_delete_phrase,  mutate_insert_phrase,   mutate_replace_phrase,
};
_Static_assert(COUNT_OF(operators) == MOPT_OPERATORS, "MOpt has a share for each operator");

struct havoc {
    struct havoc_options options;
    struct editor editor;
    bool splice;
    size_t focus;
    unsigned depths; /* a mutant stacks 2^k changes, with k below this */
    unsigned mutants;
};

struct havoc *havoc_create(const struct havoc_options *options)
{
    struct havoc *havoc = alloc_zeroed(1, sizeof *havoc);
    havoc->options = *options;
    havoc->editor.dictionary = options->dictionary;
    havoc->editor.rng.state = options->random_seed;
    return havoc;
}

void havoc_destroy(struct havoc *havoc)
{
    free(havoc);
}

static bool is_text(struct bytes seed)
{
    size_t count = MIN(seed.size, TEXT_SAMPLE), printable = 0;
    for (size_t i = 0; i < count; i++)
        printable += (seed.data[i] >= ' ' && seed.data[i] <= '~') ||
                     (seed.data[i] >= '\t' && seed.data[i] <= '\r');
    return printable * 8 >= count * 7;
}

size_t havoc_begin(struct havoc *havoc, struct bytes seed, size_t focus, const struct visit *visit)
{
    struct editor *editor = &havoc->editor;
    size_t wanted = MIN(2 * seed.size + 2 * visit->block_limit, havoc->options.max_size);
    wanted = MIN(wanted, visit->size_limit ?: SIZE_MAX);
    editor->capacity = MAX(MAX(wanted, seed.size), MAX(havoc->options.min_size, 1));
    editor->block_limit = visit->block_limit;
    editor->seed = editor->donor = seed;
    editor->text = is_text(seed);
    havoc->focus = focus;
    havoc->splice = visit->splice;
    havoc->depths = seed.size < 32 ? 3 : seed.size < 256 ? 4 : seed.size < 8 * KIB ? 5 : 6;
    havoc->mutants = 0;
    return editor->capacity;
}

static void pad(struct editor *editor, size_t size)
{
    while (editor->size < size)
        editor->data[editor->size++] = (uint8_t)rng_next(&editor->rng);
}

static void copy_seed(struct editor *editor, uint8_t *buffer)
{
    editor->data = buffer;
    editor->size = editor->seed.size;
    if (editor->size)
        memcpy(buffer, editor->seed.data, editor->size);
    pad(editor, 1);
}

/* The bytes that made the seed new are where its new code reads. And changes that lie together
 * break less of the rest than scattered ones. */
static void aim(struct editor *editor, size_t focus)
{
    size_t roll = editor_below(editor, 5);
    editor->reach = roll < 3 ? (size_t)4 << editor_below(editor, 4) : 0;
    editor->centre = roll < 2 ? focus : editor_below(editor, editor->size);
}

size_t havoc_mutate(struct havoc *havoc, uint8_t *buffer, struct mutation *mutation)
{
    struct editor *editor = &havoc->editor;
    struct mopt *mopt = havoc->options.mopt;
    if (havoc->splice && havoc->mutants++ % DONOR_MUTANTS == 0)
        editor->donor = havoc->options.donor(havoc->options.context);
    copy_seed(editor, buffer);

    /* Some formats are text only in part, or only by chance. */
    bool text = editor->text;
    if (!editor_below(editor, 8))
        editor->text = !text;

    aim(editor, havoc->focus);
    *mutation = mopt_begin(mopt);
    mutation->depth = (uint8_t)(1 << editor_below(editor, havoc->depths));
    for (unsigned done = 0; done < mutation->depth;) {
        unsigned chosen = mopt_pick(mopt, rng_next(&editor->rng));
        if (operators[chosen](editor)) {
            mopt_use(mopt, mutation, chosen);
            done++;
        }
    }
    editor->text = text;
    pad(editor, havoc->options.min_size);
    return editor->size;
}

size_t havoc_change(struct havoc *havoc, struct bytes input, const struct visit *visit,
                    uint8_t *buffer, size_t capacity)
{
    struct editor *editor = &havoc->editor;
    havoc_begin(havoc, input, 0, visit);
    editor->capacity = capacity;
    editor->reach = 0;
    copy_seed(editor, buffer);
    while (!operators[mopt_pick(havoc->options.mopt, rng_next(&editor->rng))](editor))
        continue;
    return editor->size;
}
