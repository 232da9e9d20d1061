#include "fuzz/store/edge_file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "fuzz/store/unpacked_file.h"
#include "util/alloc.h"
#include "util/file.h"
#include "util/text_file.h"

typedef ARRAY(struct module *) module_list;

struct names {
    const char *edges, *builds;
};
static const struct names of_queue = {"edges", "builds"};
static const struct names of_start_up = {"start_up_edges", "start_up_builds"};

static void print_module(FILE *out, const struct module *module)
{
    fputs("module ", out);
    AUTO_FREE char *copy = module->unpacked ? unpacked_file_path(module) : NULL;
    for (const char *at = copy ?: module->path; *at; at++)
        if ((uint8_t)*at < ' ' || *at == '\\')
            fprintf(out, "\\x%02x", *at);
        else
            fputc(*at, out);
    fputc('\n', out);
}

/* The hash ties the two files together: a kill, or an older version, may replace only `edges`. */
static int write_builds(const char *directory, const char *name, uint64_t edges_hash,
                        const module_list *modules, struct error *error)
{
    struct text_file file;
    FILE *out = text_file_open(&file);
    fprintf(out, "%016lx\n", edges_hash);
    array_each (module, modules)
        fprintf(out, "%016lx\n", module_fingerprint(*module));
    return text_file_save(&file, directory, name, error);
}

static int save_unpacked(const char *directory, const struct program *program, struct error *error)
{
    int code = 0;
    for (uint32_t i = 0; !code && i < program_module_count(program); i++)
        if (program_module(program, i)->unpacked)
            code = unpacked_file_save(directory, program_module(program, i), error);
    return code;
}

static int write_pair(const char *directory, struct names names, const struct program *program,
                      const uint32_t *inputs, size_t count, struct error *error)
{
    int code = save_unpacked(directory, program, error);
    if (code)
        return code;
    struct text_file file;
    FILE *out = text_file_open(&file);
    module_list listed = {0};
    /* Each module's number in the file, plus one; 0 until it has been listed. */
    AUTO_FREE uint32_t *numbers = alloc_zeroed(program_module_count(program), sizeof *numbers);
    for (uint32_t id = 0; id < count; id++) {
        if (!inputs[id])
            continue;
        struct edge edge = program_edge(program, id);
        uint32_t ends[] = {location_module(edge.branch), location_module(edge.destination)};
        for (size_t i = 0; i < COUNT_OF(ends); i++)
            if (!numbers[ends[i]]) {
                array_push(&listed, program_module(program, ends[i]));
                numbers[ends[i]] = (uint32_t)listed.count;
                print_module(out, program_module(program, ends[i]));
            }
        fprintf(out, "%u %lx %u %lx %u\n", numbers[ends[0]] - 1, location_address(edge.branch),
                numbers[ends[1]] - 1, location_address(edge.destination), inputs[id]);
    }
    fflush(out);
    uint64_t hash = XXH3_64bits(file.text, file.size);
    code = text_file_save(&file, directory, names.edges, error);
    if (!code)
        code = write_builds(directory, names.builds, hash, &listed, error);
    array_free(&listed);
    return code;
}

int edge_file_write(const char *directory, const struct program *program, const uint32_t *inputs,
                    size_t count, struct error *error)
{
    return write_pair(directory, of_queue, program, inputs, count, error);
}

int edge_file_write_start_up(const char *directory, const struct program *program,
                             const uint32_t *inputs, size_t count, struct error *error)
{
    return write_pair(directory, of_start_up, program, inputs, count, error);
}

void edge_file_remove_start_up(const char *directory)
{
    AUTO_FREE char *edges = alloc_format("%s/%s", directory, of_start_up.edges);
    AUTO_FREE char *builds = alloc_format("%s/%s", directory, of_start_up.builds);
    unlink(edges);
    unlink(builds);
}

static char *unescaped(const char *text)
{
    char *result = alloc_zeroed(strlen(text) + 1, 1);
    for (char *out = result; *text; out++) {
        bool escape = text[0] == '\\' && text[1] == 'x' && text[2] && text[3];
        *out = escape ? (char)strtoul((char[]){text[2], text[3], '\0'}, NULL, 16) : *text;
        text += escape ? 4 : 1;
    }
    return result;
}

static bool parse_location(const struct edge_file *file, char **text, location *place)
{
    uint64_t module = strtoull(*text, text, 10);
    uint64_t address = strtoull(*text, text, 16);
    *place = location_make((uint32_t)module, address);
    return module < file->modules.count && location_address(*place) == address;
}

static bool parse_line(struct edge_file *file, char *line)
{
    if (strncmp(line, "module ", strlen("module ")) == 0) {
        array_push(&file->modules, (struct edge_file_module){unescaped(line + strlen("module "))});
        return true;
    }
    struct edge edge;
    if (!parse_location(file, &line, &edge.branch) ||
        !parse_location(file, &line, &edge.destination))
        return false;
    uint32_t inputs = (uint32_t)strtoul(line, &line, 10);
    array_push(&file->edges, (struct covered_edge){edge, inputs});
    return inputs && !*line;
}

static void read_builds(struct edge_file *file, const char *directory, const char *name,
                        uint64_t edges_hash)
{
    AUTO_FREE char *path = alloc_format("%s/%s", directory, name);
    AUTO_FREE char *text = NULL;
    char *rest;
    if (file_read(path, 16 * MIB, &text, NULL, &(struct error){0}) ||
        strtoull(text, &rest, 16) != edges_hash)
        return;
    array_each (module, &file->modules)
        module->fingerprint = strtoull(rest, &rest, 16);
}

static int read_pair(struct edge_file *file, const char *directory, struct names names,
                     struct error *error)
{
    AUTO_FREE char *path = alloc_format("%s/%s", directory, names.edges);
    AUTO_FREE char *text = NULL;
    size_t size;
    int code = file_read(path, GIB, &text, &size, error);
    if (code)
        return code;
    uint64_t hash = XXH3_64bits(text, size);
    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\r\n");
        if (*line && !parse_line(file, line)) {
            edge_file_free(file);
            return error_set(error, -EINVAL, "%s is damaged: resuming the campaign rewrites it",
                             path);
        }
    }
    read_builds(file, directory, names.builds, hash);
    array_each (module, &file->modules) {
        module->is_unpacked = *module->path != '/';
        if (module->is_unpacked) {
            AUTO_FREE char *relative = module->path;
            module->path = alloc_format("%s/%s", directory, relative);
        }
    }
    return 0;
}

int edge_file_read(struct edge_file *file, const char *directory, struct error *error)
{
    return read_pair(file, directory, of_queue, error);
}

int edge_file_read_start_up(struct edge_file *file, const char *directory, struct error *error)
{
    int code = read_pair(file, directory, of_start_up, error);
    array_each (covered, &file->edges)
        covered->inputs = 0;
    return code;
}

void edge_file_free(struct edge_file *file)
{
    array_each (module, &file->modules)
        free(module->path);
    array_free(&file->modules);
    array_free(&file->edges);
}
