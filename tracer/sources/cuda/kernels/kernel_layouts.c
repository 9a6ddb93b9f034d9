#include "tracer/sources/cuda/kernels/kernel_layouts.h"

#include <pthread.h>
#include <string.h>

#include "schema/basics.h"
#include "tracer/core/recorder.h"

// Eager loading of PyTorch and its libraries brings in the order of 100,000 kernels. Only the
// pages that are used take memory.
#define SLOTS (1U << 18)
#define MAX_KERNELS (SLOTS / 4 * 3)

struct kept_layout {
    struct kept_layout *next;
    char layout[]; // a struct kernel_layout, as far as its last size
};

// Neither slots nor layouts are ever freed, which is what lets readers go without a lock.
static struct slot {
    _Atomic uint64_t key;
    const struct kernel_layout *_Atomic layout;
    _Atomic uint64_t modules;
    struct kept_layout *kept; // each that this name has had
} slots[SLOTS];

static pthread_mutex_t writers_lock = PTHREAD_MUTEX_INITIALIZER;
static size_t kernel_count;
static _Atomic bool are_distrusted;

static struct slot *slot_for(uint64_t key) {
    size_t index = key % SLOTS;
    while (slots[index].key && slots[index].key != key)
        index = (index + 1) % SLOTS;
    return &slots[index];
}

const struct kernel_layout *kernel_layouts_find(uint64_t name_key) {
    const struct slot *slot = slot_for(name_key);
    return slot->key == name_key && slot->modules && !are_distrusted ? slot->layout : NULL;
}

static void set_layout(struct slot *slot, const struct kernel_layout *layout) {
    size_t size = offsetof(struct kernel_layout, sizes) + layout->count * sizeof *layout->sizes;
    struct kept_layout *kept = slot->kept;
    while (kept && (memcmp(kept->layout, layout, sizeof layout->count) != 0 ||
                    memcmp(kept->layout, layout, size) != 0))
        kept = kept->next;
    if (!kept && (kept = malloc(sizeof *kept + size))) {
        memcpy(kept->layout, layout, size);
        kept->next = slot->kept;
        slot->kept = kept;
    }
    slot->layout = kept ? (const void *)kept->layout : NULL;
}

static void add_kernel(void *first_key, const char *name, const struct kernel_layout *layout) {
    *(uint64_t *)first_key = *(uint64_t *)first_key ?: record_string(name);
    uint64_t key = string_key(name);
    struct slot *slot = slot_for(key);
    if (!slot->key && kernel_count == MAX_KERNELS)
        return;
    kernel_count += !slot->key;
    struct kernel_layout common = *layout;
    if (slot->modules) {
        const struct kernel_layout *other = slot->layout;
        common.count = other ? MIN(common.count, other->count) : 0;
        for (uint32_t i = 0; i < common.count; i++)
            common.sizes[i] = MIN(common.sizes[i], other->sizes[i]);
    }
    set_layout(slot, &common);
    slot->modules++;
    slot->key = key;
}

static void remove_kernel(void *unused, const char *name, const struct kernel_layout *layout) {
    (void)unused, (void)layout;
    struct slot *slot = slot_for(string_key(name));
    slot->modules -= slot->modules > 0;
}

static void visit_locked(const void *cubin, size_t size, kernel_visitor *visit, void *context) {
    pthread_mutex_lock(&writers_lock);
    cubin_visit_kernels(cubin, size, visit, context);
    pthread_mutex_unlock(&writers_lock);
}

uint64_t kernel_layouts_load(const void *cubin, size_t size) {
    uint64_t first_key = 0;
    visit_locked(cubin, size, add_kernel, &first_key);
    return first_key;
}

void kernel_layouts_unload(const void *cubin, size_t size) {
    visit_locked(cubin, size, remove_kernel, NULL);
}

void kernel_layouts_distrust(void) {
    are_distrusted = true;
}
