#include "tools/coverage/stored.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "fuzz/crash/relocation.h"
#include "tools/coverage/builds.h"
#include "util/alloc.h"

/* Takes over `problem`. */
static void add_problem(struct stored *stored, char *problem)
{
    array_each (known, &stored->problems)
        if (strcmp(*known, problem) == 0) {
            free(problem);
            return;
        }
    array_push(&stored->problems, problem);
}

/* An edge from another build rarely starts at a branch that can go there. */
static bool fits(const struct module *module, struct edge edge)
{
    uint64_t address = location_address(edge.branch);
    uint32_t index = location_module(edge.branch);
    struct flow flow;
    if (!instruction_flow(&flow, module_bytes(module, address), address))
        return false;
    if (flow.kind == FLOW_CONDITIONAL)
        return edge.destination == location_make(index, flow.target) ||
               edge.destination == location_make(index, flow.next);
    return flow.kind == FLOW_INDIRECT_JUMP || flow.kind == FLOW_INDIRECT_CALL;
}

static bool is_same_build(const struct edge_file *file, size_t index, struct module *module)
{
    if (file->modules.items[index].fingerprint)
        return file->modules.items[index].fingerprint == module_fingerprint(module);
    array_each (covered, &file->edges)
        if (location_module(covered->edge.branch) == index && !fits(module, covered->edge))
            return false;
    return true;
}

/* By the time of the file's last change, which neither a copy nor touch can set back. */
static bool is_older(const char *path, uint64_t unix_time)
{
    struct stat status;
    return stat(path, &status) == 0 && (uint64_t)status.st_ctime < unix_time;
}

/* The directory in which the campaign ran may have moved since. */
static char *present_path(const char *path, const struct instance *instance)
{
    AUTO_FREE struct instance_target *target = instance_read_target(instance->directory);
    if (!target)
        return alloc_format("%s", path);
    const char *old = target->working_directory;
    AUTO_FREE char *new = relocation_find_above(old, path, instance->directory);
    return relocation_apply(path, old, new);
}

/* Gives NULL for a module whose edges do not serve. */
static struct module *open_module(struct stored *stored, const struct edge_file *file, size_t index,
                                  const struct instance *instance)
{
    struct edge_file_module moved = file->modules.items[index];
    AUTO_FREE char *path = present_path(moved.path, instance);
    moved.path = path;
    const struct edge_file_module *listed = &moved;
    struct module *module;
    struct error error;
    if (builds_open_stored(stored->covered.reach->program, listed, &module, &error)) {
        add_problem(stored,
                    alloc_format("A module is left out of the stored coverage: %s", error.message));
        return NULL;
    }
    if (!is_same_build(file, index, module)) {
        add_problem(
            stored,
            alloc_format(
                "%s has changed since its coverage was stored, so that coverage is not used",
                listed->path));
        return NULL;
    }
    if (!listed->fingerprint && !is_older(listed->path, instance->stats.start_time))
        add_problem(stored, alloc_format("%s may have changed since its coverage was stored, "
                                         "though that still fits its code",
                                         listed->path));
    return module;
}

static void add_file(struct stored *stored, const struct edge_file *file,
                     const struct instance *instance)
{
    AUTO_FREE struct module **modules = alloc_zeroed(file->modules.count + 1, sizeof *modules);
    for (size_t i = 0; i < file->modules.count; i++)
        modules[i] = open_module(stored, file, i, instance);
    array_each (covered, &file->edges) {
        const struct module *from = modules[location_module(covered->edge.branch)];
        const struct module *to = modules[location_module(covered->edge.destination)];
        if (!from || !to)
            continue;
        struct edge edge = {location_make(from->index, location_address(covered->edge.branch)),
                            location_make(to->index, location_address(covered->edge.destination))};
        covered_add(&stored->covered, edge, covered->inputs);
    }
}

void stored_add(struct stored *stored, const struct instance *instance)
{
    struct edge_file queue = {0}, start_up = {0};
    struct error error;
    int code = edge_file_read(&queue, instance->directory, &error);
    if (code && code != -ENOENT)
        add_problem(stored, alloc_format("An instance is left out of the stored coverage: %s",
                                         error.message));
    else if (!queue.edges.count)
        add_problem(stored, alloc_format("%s has no stored coverage", instance->directory));
    add_file(stored, &queue, instance);
    if (queue.edges.count && edge_file_read_start_up(&start_up, instance->directory, &error) == 0) {
        add_file(stored, &start_up, instance);
        stored->has_start_up = true;
    }
    edge_file_free(&queue);
    edge_file_free(&start_up);
}

void stored_free(struct stored *stored)
{
    covered_free(&stored->covered);
    listing_free_names(&stored->problems);
}

bool stored_counts(const instance_list *instances, const struct instance *instance)
{
    bool any_ours = false;
    array_each (other, instances)
        any_ours |= other->stats.format_version > 0;
    return instance->stats.format_version || !any_ours;
}
