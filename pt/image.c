#include "pt/image.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/user.h>
#include <unistd.h>

#include "util/alloc.h"

static void region_free(struct image_region *region)
{
    free(region->copy);
    free(region->page_copied);
}

void image_undo_rewrites(struct image *image)
{
    image->version += image->rewrites.count;
    array_each (rewrite, &image->rewrites)
        free((void *)rewrite->code.data);
    array_free(&image->rewrites);
}

void image_clear(struct image *image)
{
    image_undo_rewrites(image);
    array_each (region, &image->regions)
        region_free(region);
    array_free(&image->regions);
    image->version++;
}

/* How many regions start at or below `address`. */
static size_t rank(const struct image *image, uint64_t address)
{
    return array_rank(image->regions.items, image->regions.count, sizeof(struct image_region),
                      address);
}

/* The last region that reaches into the addresses from `first` to `last`, or NULL. */
static struct image_region *overlapping(const struct image *image, uint64_t first, uint64_t last)
{
    size_t below = rank(image, last);
    struct image_region *region = below ? &image->regions.items[below - 1] : NULL;
    return region && region->mapping.end > first ? region : NULL;
}

static struct image_region *find(const struct image *image, uint64_t address)
{
    return overlapping(image, address, address);
}

static void remove_under(struct image *image, const struct mapping *mapping)
{
    for (struct image_region *old; (old = overlapping(image, mapping->start, mapping->end - 1));) {
        region_free(old);
        size_t after = --image->regions.count - (size_t)(old - image->regions.items);
        memmove(old, old + 1, after * sizeof *old);
        image->version++;
    }
}

static void add(struct image *image, struct image_region region)
{
    if (region.mapping.end <= region.mapping.start)
        return;
    remove_under(image, &region.mapping);
    region.mapping.path = NULL;
    size_t place = rank(image, region.mapping.start);
    array_reserve(&image->regions, image->regions.count + 1);
    struct image_region *slot = &image->regions.items[place];
    memmove(slot + 1, slot, (image->regions.count++ - place) * sizeof *slot);
    *slot = region;
    image->version++;
}

void image_add_raw(struct image *image, struct bytes code, uint64_t address)
{
    struct mapping mapping = {.start = address, .end = address + code.size};
    add(image, (struct image_region){.mapping = mapping, .raw = code, .memory = -1});
}

void image_add_module(struct image *image, struct module *module, uint64_t bias)
{
    array_each (segment, &module->segments) {
        struct mapping mapping = {.start = segment->start + bias,
                                  .end = segment->end + bias,
                                  .module = module,
                                  .bias = bias};
        if (segment->executable)
            add(image, (struct image_region){.mapping = mapping, .memory = -1});
    }
}

/* Whether the image has this very code; part of a module's, after an mprotect, will do. */
static bool holds(const struct image *image, const struct mapping *mapping)
{
    const struct image_region *region = find(image, mapping->start);
    const struct mapping *held = region ? &region->mapping : NULL;
    if (!held || held->module != mapping->module)
        return false;
    if (held->module)
        return held->bias == mapping->bias && held->end >= mapping->end;
    return held->end >= mapping->end && held->inode == mapping->inode &&
           held->protection == mapping->protection;
}

static bool is_new_code(const struct image *image, const struct mapping *mapping)
{
    return mapping->protection & PROT_EXEC && !holds(image, mapping);
}

void image_add_layout(struct image *image, const struct layout *layout, int memory)
{
    array_each (mapping, &layout->mappings) {
        if (!is_new_code(image, mapping))
            continue;
        if (mapping->module || (memory >= 0 && !(mapping->protection & PROT_WRITE)))
            add(image, (struct image_region){.mapping = *mapping, .memory = memory});
        else
            remove_under(image, mapping);
    }
}

bool image_conflicts(const struct image *image, const struct layout *layout)
{
    array_each (mapping, &layout->mappings)
        if (is_new_code(image, mapping) && overlapping(image, mapping->start, mapping->end - 1))
            return true;
    return false;
}

static struct bytes copied_page(struct image_region *region, uint64_t offset)
{
    size_t size = region->mapping.end - region->mapping.start;
    if (!region->copy) {
        region->copy = alloc_zeroed(size, 1);
        region->page_copied = alloc_zeroed(size / PAGE_SIZE, sizeof(bool));
    }
    uint64_t page = offset & PAGE_MASK;
    bool *copied = &region->page_copied[page / PAGE_SIZE];
    if (!*copied)
        *copied = pread(region->memory, region->copy + page, PAGE_SIZE,
                        (off_t)(region->mapping.start + page)) == PAGE_SIZE;
    return (struct bytes){region->copy + offset, *copied ? page + PAGE_SIZE - offset : 0};
}

/* Some of the bytes from `address` on; none if it cannot be read. */
static struct bytes view(struct image *image, uint64_t address)
{
    struct image_region *region = find(image, address);
    if (!region)
        return (struct bytes){0};
    uint64_t offset = address - region->mapping.start;
    if (region->raw.data)
        return (struct bytes){region->raw.data + offset, region->raw.size - offset};
    if (region->memory >= 0)
        return copied_page(region, offset);
    return module_bytes(region->mapping.module, address - region->mapping.bias);
}

static void apply_rewrites(const struct image *image, uint64_t address, uint8_t *out, size_t size)
{
    array_each (rewrite, &image->rewrites) {
        uint64_t start = MAX(address, rewrite->address);
        uint64_t end = MIN(address + size, rewrite->address + rewrite->code.size);
        if (start < end)
            memcpy(out + (start - address), rewrite->code.data + (start - rewrite->address),
                   end - start);
    }
}

size_t image_read(struct image *image, uint64_t address, uint8_t *out, size_t size)
{
    size_t done = 0;
    while (done < size) {
        struct bytes code = view(image, address + done);
        if (!code.size)
            break;
        size_t part = MIN(code.size, size - done);
        memcpy(out + done, code.data, part);
        done += part;
    }
    apply_rewrites(image, address, out, done);
    return done;
}

bool image_has_module_at(const struct image *image, uint64_t address)
{
    const struct image_region *region = find(image, address);
    return region && region->mapping.module;
}

bool image_rewrite(struct image *image, uint64_t address, struct bytes code)
{
    uint64_t version = image->version;
    for (size_t offset = 0; offset < code.size; offset += PAGE_SIZE) {
        if (!image_has_module_at(image, address + offset))
            continue;
        uint8_t old[PAGE_SIZE];
        size_t size = image_read(image, address + offset, old, MIN(PAGE_SIZE, code.size - offset));
        if (memcmp(old, code.data + offset, size) == 0)
            continue;
        struct bytes page = {alloc_copy(code.data + offset, size), size};
        array_push(&image->rewrites, (struct image_rewrite){address + offset, page});
        image->version++;
    }
    return image->version != version;
}

bool image_flow(struct image *image, uint64_t address, struct flow *flow)
{
    uint8_t code[ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t size = image_read(image, address, code, sizeof code);
    return size && instruction_flow(flow, (struct bytes){code, size}, address);
}

bool image_is_plt_jump(const struct image *image, uint64_t address, const struct flow *flow)
{
    const struct image_region *region = find(image, address);
    return region && flow_is_plt_jump(flow, region->mapping.module, region->mapping.bias);
}

static bool locate(const struct image *image, uint64_t address, location *place)
{
    const struct image_region *region = find(image, address);
    if (region && region->raw.data) {
        *place = location_make(IMAGE_RAW_MODULE, location_address(address));
        return true;
    }
    return region && mapping_locate(&region->mapping, address, place);
}

uint32_t image_edge(struct image *image, uint64_t branch, uint64_t destination)
{
    struct edge edge;
    if (!locate(image, branch, &edge.branch) || !locate(image, destination, &edge.destination))
        return EDGE_NONE;
    return program_edge_id(image->program, edge);
}
