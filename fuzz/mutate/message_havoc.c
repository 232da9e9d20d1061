#include "fuzz/mutate/message_havoc.h"

#include <string.h>

#include "forkserver/common/messages.h"
#include "util/alloc.h"

#define DONOR_MUTANTS 8
#define STEP_LIMIT    4
#define SPARE_ROOM    256
#define RUN_LIMIT     4  /* of messages that are moved together */
#define MOST_MESSAGES 64 /* each one costs time in every run of its descendants */

typedef ARRAY(struct bytes) message_list;

struct message_havoc {
    struct havoc_options options;
    struct havoc *inner; /* changes one message */
    struct rng rng;
    struct visit visit;
    message_list seed, donor, mutant;
    size_t focus, inner_focus; /* a message of the seed, and an offset in it */
    size_t capacity;
    unsigned mutants;
    /* For the messages that a mutant's steps have made. */
    ARRAY(uint8_t) made[STEP_LIMIT];
    size_t step;
    struct mutation mutation;
};

static size_t below(struct message_havoc *havoc, size_t limit)
{
    return rng_below(&havoc->rng, limit);
}

static void list_messages(message_list *list, struct bytes input)
{
    list->count = 0;
    for (struct bytes message; messages_next(&input, &message);)
        array_push(list, message);
}

/* Any message of the seed or the donor. */
static struct bytes any_message(void *context)
{
    struct message_havoc *havoc = context;
    const message_list *list = havoc->donor.count && below(havoc, 2) ? &havoc->donor : &havoc->seed;
    return list->items[below(havoc, list->count)];
}

struct message_havoc *message_havoc_create(const struct havoc_options *options)
{
    struct message_havoc *havoc = alloc_zeroed(1, sizeof *havoc);
    havoc->options = *options;
    havoc->rng.state = ~options->random_seed;
    struct havoc_options inner = *options;
    inner.min_size = 1;
    inner.donor = any_message;
    inner.context = havoc;
    havoc->inner = havoc_create(&inner);
    return havoc;
}

void message_havoc_destroy(struct message_havoc *havoc)
{
    if (!havoc)
        return;
    havoc_destroy(havoc->inner);
    array_free(&havoc->seed);
    array_free(&havoc->donor);
    array_free(&havoc->mutant);
    for (size_t i = 0; i < STEP_LIMIT; i++)
        array_free(&havoc->made[i]);
    free(havoc);
}

size_t message_havoc_begin(struct message_havoc *havoc, struct bytes seed, size_t focus,
                           const struct visit *visit)
{
    list_messages(&havoc->seed, seed);
    if (!havoc->seed.count)
        array_push(&havoc->seed, seed);
    havoc->donor.count = havoc->mutants = 0;
    havoc->visit = *visit;
    havoc->visit.splice = true;
    havoc->focus = 0;
    while (havoc->focus + 1 < havoc->seed.count &&
           havoc->seed.items[havoc->focus + 1].data - MESSAGE_HEADER <= seed.data + focus)
        havoc->focus++;
    size_t start = (size_t)(havoc->seed.items[havoc->focus].data - seed.data);
    havoc->inner_focus = focus - MIN(focus, start);
    size_t wanted = 2 * seed.size + 2 * visit->block_limit + SPARE_ROOM;
    havoc->capacity = MAX(MIN(wanted, havoc->options.max_size), seed.size + MESSAGE_HEADER);
    havoc->capacity = MAX(havoc->capacity, havoc->options.min_size + MESSAGE_HEADER);
    return havoc->capacity;
}

/* One of `count` places. New code was reached by the message of the focus, and a change near the
 * end leaves the state that the earlier messages have built. */
static size_t pick_place(struct message_havoc *havoc, size_t count)
{
    size_t roll = below(havoc, 8);
    if (roll < 3)
        return MIN(havoc->focus + (count > havoc->mutant.count), count - 1);
    return roll < 5 ? count - 1 : below(havoc, count);
}

static void insert(struct message_havoc *havoc, size_t place, struct bytes message)
{
    message_list *mutant = &havoc->mutant;
    if (mutant->count >= MAX(MOST_MESSAGES, havoc->seed.count))
        return;
    array_push(mutant, message);
    memmove(mutant->items + place + 1, mutant->items + place,
            (mutant->count - 1 - place) * sizeof message);
    mutant->items[place] = message;
}

/* The line ends with which `message` ends. A server does not look at a command without them. */
static struct bytes ending_of(struct bytes message)
{
    const uint8_t *end = message.data + message.size, *start = end;
    while (start > message.data && (start[-1] == '\n' || (start[-1] == '\r' && start < end)))
        start--;
    return (struct bytes){start, (size_t)(end - start)};
}

/* This step's room for a message. */
static uint8_t *make_room(struct message_havoc *havoc, size_t size)
{
    array_reserve(&havoc->made[havoc->step], size + 1);
    return havoc->made[havoc->step].items;
}

static struct bytes change(struct message_havoc *havoc, struct bytes message)
{
    struct bytes ending = below(havoc, 8) ? ending_of(message) : (struct bytes){message.data};
    struct bytes body = {message.data, message.size - ending.size};
    bool has_focus = message.data == havoc->seed.items[havoc->focus].data;
    size_t focus = has_focus ? havoc->inner_focus : below(havoc, body.size + 1);
    size_t capacity = havoc_begin(havoc->inner, body, focus, &havoc->visit);
    uint8_t *made = make_room(havoc, capacity + ending.size);
    size_t size = havoc_mutate(havoc->inner, made, &havoc->mutation);
    memcpy(made + size, ending.data, ending.size);
    return (struct bytes){made, size + ending.size};
}

/* `message` with a token in place of its first word, of its arguments, or of both. */
static struct bytes reword(struct message_havoc *havoc, struct bytes message)
{
    struct bytes token = dictionary_pick(havoc->options.dictionary, &havoc->rng);
    if (!token.size)
        return change(havoc, message);
    const uint8_t *end = message.data + message.size, *rest = ending_of(message).data;
    const uint8_t *space = memchr(message.data, ' ', message.size) ?: rest;
    uint8_t *made = make_room(havoc, message.size + 1 + token.size), *out = made;
    size_t roll = below(havoc, 3);
    if (roll == 0) {
        out = mempcpy(out, message.data, (size_t)(space - message.data));
        *out++ = ' ';
    } else if (roll == 1) {
        rest = space;
    }
    if (token.data[token.size - 1] == '\n')
        rest = end;
    out = mempcpy(mempcpy(out, token.data, token.size), rest, (size_t)(end - rest));
    return (struct bytes){made, (size_t)(out - made)};
}

static void change_one(struct message_havoc *havoc)
{
    struct bytes *message = &havoc->mutant.items[pick_place(havoc, havoc->mutant.count)];
    *message = change(havoc, *message);
}

static void add_copy(struct message_havoc *havoc)
{
    insert(havoc, pick_place(havoc, havoc->mutant.count + 1), any_message(havoc));
}

static void add_changed(struct message_havoc *havoc)
{
    insert(havoc, pick_place(havoc, havoc->mutant.count + 1), change(havoc, any_message(havoc)));
}

static void add_reworded(struct message_havoc *havoc)
{
    insert(havoc, pick_place(havoc, havoc->mutant.count + 1), reword(havoc, any_message(havoc)));
}

static void reword_one(struct message_havoc *havoc)
{
    struct bytes *message = &havoc->mutant.items[pick_place(havoc, havoc->mutant.count)];
    *message = reword(havoc, *message);
}

static void replace_one(struct message_havoc *havoc)
{
    havoc->mutant.items[pick_place(havoc, havoc->mutant.count)] = any_message(havoc);
}

static void drop_one(struct message_havoc *havoc)
{
    message_list *mutant = &havoc->mutant;
    if (mutant->count == 1)
        return;
    size_t place = below(havoc, mutant->count--);
    memmove(mutant->items + place, mutant->items + place + 1,
            (mutant->count - place) * sizeof *mutant->items);
}

static void repeat_some(struct message_havoc *havoc)
{
    size_t first = pick_place(havoc, havoc->mutant.count);
    size_t length = 1 + below(havoc, MIN(havoc->mutant.count - first, RUN_LIMIT));
    size_t times = below(havoc, 8) ? 1 : (size_t)2 << below(havoc, 4);
    for (size_t i = 0; i < length * times && first + length + i <= havoc->mutant.count; i++)
        insert(havoc, first + length + i, havoc->mutant.items[first + i]);
}

static void swap_two(struct message_havoc *havoc)
{
    struct bytes *one = &havoc->mutant.items[pick_place(havoc, havoc->mutant.count)];
    struct bytes *other = &havoc->mutant.items[below(havoc, havoc->mutant.count)];
    struct bytes kept = *one;
    *one = *other;
    *other = kept;
}

/* Go on with some of the donor's messages, and half the time end with those. */
static void splice_some(struct message_havoc *havoc)
{
    const message_list *donor = havoc->donor.count ? &havoc->donor : &havoc->seed;
    size_t place = pick_place(havoc, havoc->mutant.count + 1), first = below(havoc, donor->count);
    size_t end = first + 1 + below(havoc, MIN(donor->count - first, RUN_LIMIT));
    if (below(havoc, 2)) {
        havoc->mutant.count = place;
        end = donor->count;
    }
    for (size_t i = first; i < end && place <= havoc->mutant.count; i++)
        insert(havoc, place++, donor->items[i]);
}

/* Half of all steps are inside a message. */
static void (*const steps[])(struct message_havoc *havoc) = {
    change_one,   change_one, change_one,  change_one,  change_one, change_one,  change_one,
    change_one,   change_one, reword_one,  add_copy,    add_copy,   add_changed, add_reworded,
    add_reworded, drop_one,   replace_one, repeat_some, swap_two,   splice_some,
};

/* What does not fit is left out. */
static size_t write_mutant(const struct message_havoc *havoc, uint8_t *buffer)
{
    uint8_t *end = buffer;
    array_each (message, &havoc->mutant) {
        size_t room = havoc->capacity - (size_t)(end - buffer);
        if (room <= MESSAGE_HEADER)
            break;
        end = messages_put(
            end, (struct bytes){message->data, MIN(message->size, room - MESSAGE_HEADER)});
    }
    size_t size = (size_t)(end - buffer);
    if (size >= havoc->options.min_size)
        return size;
    size_t missing = havoc->options.min_size - size;
    memset(messages_put_header(end, missing), '\n', missing);
    return size + MESSAGE_HEADER + missing;
}

size_t message_havoc_mutate(struct message_havoc *havoc, uint8_t *buffer, struct mutation *mutation)
{
    const struct havoc_options *options = &havoc->options;
    if (options->donor && havoc->mutants++ % DONOR_MUTANTS == 0)
        list_messages(&havoc->donor, options->donor(options->context));
    array_reserve(&havoc->mutant, havoc->seed.count);
    memcpy(havoc->mutant.items, havoc->seed.items, havoc->seed.count * sizeof(struct bytes));
    havoc->mutant.count = havoc->seed.count;
    havoc->mutation = (struct mutation){0};
    size_t count = below(havoc, 2) ? 1 : 2 + below(havoc, STEP_LIMIT - 1);
    for (havoc->step = 0; havoc->step < count; havoc->step++)
        steps[below(havoc, COUNT_OF(steps))](havoc);
    *mutation = havoc->mutation;
    mutation->depth = MAX(mutation->depth, (uint8_t)count);
    return write_mutant(havoc, buffer);
}
