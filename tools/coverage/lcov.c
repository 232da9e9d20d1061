#include "tools/coverage/lcov.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "tools/coverage/lines.h"
#include "tools/text/format.h"
#include "util/alloc.h"
#include "util/text.h"

/* A comma would end it. */
static char *function_name(const struct line_function *function)
{
    char *name = text_printable(function->name);
    for (char *comma = name; (comma = strchr(comma, ','));)
        *comma = ';';
    return name;
}

static void write_functions(FILE *out, const struct source_file *file)
{
    array_each (function, &file->functions) {
        AUTO_FREE char *name = function_name(function);
        fprintf(out, "FN:%" PRIu64 ",%s\n", function->line, name);
    }
    size_t hits = 0;
    array_each (function, &file->functions) {
        AUTO_FREE char *name = function_name(function);
        bool hit = function->ran && !function->ran_for_other;
        fprintf(out, "FNDA:%d,%s\n", hit, name);
        hits += hit;
    }
    fprintf(out, "FNF:%zu\nFNH:%zu\n", file->functions.count, hits);
}

static void write_branches(FILE *out, const struct source_file *file)
{
    size_t hits = 0, number = 0;
    array_each (branch, &file->branches) {
        if (branch > file->branches.items && branch[-1].line != branch->line)
            number = 0;
        for (size_t side = 0; side < COUNT_OF(branch->inputs); side++) {
            fprintf(out, "BRDA:%" PRIu64 ",0,%zu,", branch->line, number++);
            if (branch->ran)
                fprintf(out, "%" PRIu64 "\n", branch->inputs[side]);
            else
                fputs("-\n", out);
            hits += branch->inputs[side] > 0;
        }
    }
    fprintf(out, "BRF:%zu\nBRH:%zu\n", 2 * file->branches.count, hits);
}

static void write_file(FILE *out, const struct source_file *file)
{
    AUTO_FREE char *path = text_printable(file->path);
    fprintf(out, "TN:\nSF:%s\n", path);
    write_functions(out, file);
    write_branches(out, file);
    size_t hits = 0;
    array_each (line, &file->lines) {
        bool hit = line->ran && !line->ran_for_other;
        fprintf(out, "DA:%" PRIu64 ",%d\n", line->number, hit);
        hits += hit;
    }
    fprintf(out, "LF:%zu\nLH:%zu\nend_of_record\n", file->lines.count, hits);
}

/* Under the name that the tracefile has for it. */
static bool is_here(const struct source_file *file)
{
    AUTO_FREE char *path = text_printable(file->path);
    return access(path, F_OK) == 0;
}

/* The system's headers are here whether or not the program's own sources are. */
static bool are_sources_here(const struct lines *lines)
{
    array_each (file, &lines->files)
        if (strncmp(file->path, "/usr/include/", 13) != 0 &&
            strncmp(file->path, "/usr/lib/", 9) != 0 && is_here(file))
            return true;
    return false;
}

/* genhtml stops at a file that it cannot read, such as one of a prebuilt standard library. But
 * where none is here, the tracefile is meant for another machine. */
static void write_files(FILE *out, const struct lines *lines, const struct notes *notes)
{
    bool only_present = are_sources_here(lines);
    size_t missing = 0;
    const char *example = NULL;
    array_each (file, &lines->files) {
        bool present = is_here(file);
        missing += !present;
        example = present ? example : file->path;
        if (present || !only_present)
            write_file(out, file);
    }
    if (missing && only_present)
        notes_say(notes, "Left out as not on this machine: %s, such as %s",
                  format_plural(missing, "source file").text, example);
    else if (missing)
        notes_say(notes, "The sources, such as %s, are not here; run genhtml where they are",
                  example);
}

int lcov_write(FILE *out, const struct coverage *coverage, const struct notes *notes,
               struct error *error)
{
    struct lines lines = lines_collect(coverage);
    int code = 0;
    if (!lines.files.count)
        code = error_set(error, -ENODATA,
                         "no covered module has line tables: build the target with -g, install its "
                         "debug files or set DEBUGINFOD_URLS. --format drcov needs none");
    else if (lines.left_out.count)
        notes_say(notes, "Left out for lack of line tables: %s, such as %s",
                  format_plural(lines.left_out.count, "module").text,
                  lines.left_out.items[0]->path);
    write_files(out, &lines, notes);
    lines_free(&lines);
    return code;
}
