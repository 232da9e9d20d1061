/* decode.c: the edges of a raw Intel PT trace. */
#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/user.h>

#include "pt/decoder.h"
#include "pt/reference.h"
#include "tools/commands/commands.h"
#include "tools/options/options.h"
#include "tools/text/edge_list.h"
#include "tools/text/progress.h"
#include "tools/text/say.h"
#include "util/alloc.h"
#include "util/file.h"

#define FILE_LIMIT (4 * GIB - 1) /* so that no count can wrap */

struct request {
    word_list images, modules;
    struct recording recording;
    bool libipt;
};

struct loaded {
    struct image image;
    ARRAY(char *) raw_files;
};

/* Returns what follows the number, or NULL if there is none. */
static const char *read_number(const char *text, int base, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, base);
    return errno || end == text || !isxdigit((unsigned char)*text) ? NULL : end;
}

static int flag_cpu(const struct flag *flag, const char *text, struct error *error)
{
    uint64_t parts[3] = {0};
    size_t count = 0;
    do {
        text = read_number(text + (count > 0), 0, &parts[count]);
    } while (text && parts[count++] <= UINT8_MAX && count < COUNT_OF(parts) && *text == '/');
    if (!text || *text || count < 2 || parts[count - 1] > UINT8_MAX)
        return error_set(error, -EINVAL, "expected FAMILY/MODEL/STEPPING, such as 6/0x9e/9");
    *(struct pt_cpu *)flag->value = (struct pt_cpu){pcv_intel, parts[0], parts[1], parts[2]};
    return 0;
}

static int flag_filter(const struct flag *flag, const char *text, struct error *error)
{
    struct filter *filter = flag->value;
    struct address_range range = {0};
    text = read_number(text, 16, &range.start);
    text = text && *text == '-' ? read_number(text + 1, 16, &range.end) : NULL;
    if (!text || *text || range.start >= range.end)
        return error_set(error, -EINVAL, "expected START-END in hex, such as 400000-4b6000");
    if (filter->count == FILTER_LIMIT)
        return error_set(error, -EINVAL, "no CPU has more than %d filters", FILTER_LIMIT);
    filter->ranges[filter->count++] = range;
    return 0;
}

static int load_elf(struct image *image, const char *path, const uint64_t *address,
                    struct error *error)
{
    struct module *module;
    int status = program_open_module(image->program, path, &module, error);
    if (status < 0)
        return status;
    uint64_t base = module->segments.items[0].start & PAGE_MASK;
    image_add_module(image, module, address && *address ? *address - base : 0);
    if (!address && !module->fixed_address)
        say_note("%s can load anywhere; unless it lay at 0, give its address as FILE@ADDRESS",
                 path);
    return 0;
}

static int load_image(struct loaded *loaded, const char *word, struct error *error)
{
    const char *at = strrchr(word, '@');
    uint64_t address;
    const char *rest = at ? read_number(at + 1, 16, &address) : NULL;
    bool placed = rest && !*rest;
    AUTO_FREE char *path = alloc_copy(word, placed ? (size_t)(at - word) : strlen(word));

    char *content;
    size_t size;
    int status = file_read(path, FILE_LIMIT, &content, &size, error);
    if (status < 0)
        return status;
    array_push(&loaded->raw_files, content);
    if (!strncmp(content, ELFMAG, SELFMAG)) {
        /* A dump of a loaded program starts with an ELF header too, but is no usable file. */
        status = load_elf(&loaded->image, path, placed ? &address : NULL, error);
        if (status == 0 || !placed)
            return status;
    }
    if (!placed)
        return error_set(error, -EINVAL, "%s is not an ELF file; give its address as FILE@ADDRESS",
                         path);
    image_add_raw(&loaded->image, (struct bytes){(uint8_t *)content, size}, address);
    return 0;
}

/* A trace cut from a running buffer starts in the middle of a packet. */
static struct bytes from_first_sync(struct image *image, const struct recording *recording,
                                    struct bytes trace)
{
    size_t head = reference_first_psb(trace);
    if (!head || head == trace.size)
        return trace;
    AUTO_FREE struct counts *ignored = alloc_zeroed(1, sizeof *ignored);
    if (!reference_decode(image, recording, (struct bytes){trace.data, head}, ignored).errors)
        return trace;
    say_note("skipped %zu bytes before the first PSB", head);
    return (struct bytes){trace.data + head, trace.size - head};
}

static struct decoded decode(struct image *image, const struct request *request, struct bytes trace,
                             struct counts *counts, struct reference_totals *totals)
{
    if (request->libipt) {
        *totals = reference_decode(image, &request->recording, trace, counts);
        return (struct decoded){.overflows = totals->overflows, .errors = totals->errors};
    }
    struct decoder *decoder = decoder_create(image, &request->recording, DECODER_MEMO_LIMIT);
    struct decoded decoded = decoder_run(decoder, trace, counts);
    decoder_destroy(decoder);
    return decoded;
}

static int print_edges(struct image *image, const struct request *request, struct bytes trace)
{
    AUTO_FREE struct counts *counts = alloc_zeroed(1, sizeof *counts);
    trace = from_first_sync(image, &request->recording, trace);
    struct reference_totals totals = {0};
    struct progress_timer timer;
    progress_timer_start(&timer, "Decoding");
    struct decoded decoded = decode(image, request, trace, counts, &totals);
    progress_timer_stop(&timer);
    uint32_t limit = program_edge_count(image->program);
    AUTO_FREE struct hit *items = alloc_zeroed(limit, sizeof *items);
    struct hits hits = {items, counts_list(counts, limit, items)};
    edge_list_print(stdout, image->program, hits);

    if (request->libipt)
        say_note("%lu instructions, %lu conditional and %lu indirect branches", totals.instructions,
                 totals.conditional, totals.indirect);
    if (decoded.overflows)
        say_note("overflows: %lu; the CPU dropped packets there", decoded.overflows);
    if (decoded.unreadable)
        say_note("stretches in code that no --image holds: %lu", decoded.unreadable);
    if (decoded.errors)
        say_note("errors: %lu; each skips to the next PSB", decoded.errors);
    if (!hits.count && (decoded.errors || decoded.unreadable))
        return say_failure("no edge could be decoded; check that this is a raw PT trace, not a "
                           "perf.data file, and that the images and their addresses are right");
    return 0;
}

/* A copy would take as long as decoding it. Empty if the file is a pipe, or cannot be mapped. */
static struct bytes map_trace(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > (off_t)FILE_LIMIT)
        return (struct bytes){0};
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED | MAP_POPULATE, file, 0);
    return data == MAP_FAILED ? (struct bytes){0} : (struct bytes){data, (size_t)status.st_size};
}

static int run(const struct request *request, const char *path)
{
    struct loaded loaded = {.image.program = program_create(request->modules.items)};
    struct error error;
    struct bytes trace = map_trace(path);
    AUTO_FREE char *copy = NULL;
    int status = trace.data ? 0 : file_read(path, FILE_LIMIT, &copy, &trace.size, &error);
    trace.data = trace.data ?: (uint8_t *)copy;
    for (size_t i = 0; status == 0 && i < request->images.count; i++)
        status = load_image(&loaded, request->images.items[i], &error);
    int code = status < 0 ? say_error(&error) : print_edges(&loaded.image, request, trace);

    if (trace.data && !copy)
        munmap((void *)trace.data, trace.size);
    image_clear(&loaded.image);
    program_destroy(loaded.image.program);
    array_each (file, &loaded.raw_files)
        free(*file);
    array_free(&loaded.raw_files);
    return code;
}

int cmd_decode(int argc, char **argv)
{
    struct request request = {0};
    const struct flag flags[] = {
        {0, "image", "FILE[@ADDRESS]", "code that ran: an ELF file, or raw bytes; may be repeated",
         flag_list, &request.images},
        {0, "cpu", "FAMILY/MODEL/STEPPING", "the CPU that recorded it, for its errata", flag_cpu,
         &request.recording.cpu},
        {0, "filter", "START-END", "an address filter that it was recorded with", flag_filter,
         &request.recording.filter},
        {0, "module", "NAME", "count edges only in these ELF images; may be repeated", flag_list,
         &request.modules},
        {0, "libipt", NULL, "use libipt's instruction decoder alone, and print its totals",
         flag_switch, &request.libipt},
        {0},
    };
    const struct usage usage = {
        .command = "decode",
        .synopsis = "TRACE --image FILE[@ADDRESS]... [options]",
        .about = "Prints the edges of a raw Intel PT trace: branch, destination and count.\n"
                 "Addresses are in hex. That of an ELF file is where its first page lay.",
        .groups = {{"Options", flags}},
        .operand_count = 1,
    };
    struct operands operands = options_parse(&usage, argc, argv);
    if (!request.images.count)
        options_fail(&usage, "a trace cannot be decoded without its code: give --image");
    int code = run(&request, operands.words[0]);
    array_free(&request.images);
    array_free(&request.modules);
    return code;
}
