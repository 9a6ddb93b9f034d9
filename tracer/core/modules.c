#include "tracer/core/modules.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "schema/basics.h"

static pthread_mutex_t walk_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_walks(void) {
    pthread_mutex_lock(&walk_lock);
}

static void unlock_walks(void) {
    pthread_mutex_unlock(&walk_lock);
}

// A child forked while our thread holds the loader's list lock would hang at its first dlopen.
__attribute__((constructor)) static void keep_walks_from_forks(void) {
    pthread_atfork(lock_walks, unlock_walks, unlock_walks);
}

static int walk(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context) {
    lock_walks();
    int result = dl_iterate_phdr(visit, context);
    unlock_walks();
    return result;
}

struct search {
    const char *prefix;
    uintptr_t address;
    size_t skipped; // how many to pass over
    struct module *found;
    char *path;
};

static int match(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct search *search = context;
    if (search->skipped) {
        search->skipped--;
        return false;
    }
    struct module module = {info->dlpi_name,  info->dlpi_addr, info->dlpi_phdr,
                            info->dlpi_phnum, UINTPTR_MAX,     0};
    for (int i = 0; i < module.header_count; i++) {
        const ElfW(Phdr) *header = &module.headers[i];
        if (header->p_type == PT_LOAD) {
            module.start = MIN(module.start, module.bias + header->p_vaddr);
            module.end = MAX(module.end, module.bias + header->p_vaddr + header->p_memsz);
        }
    }
    bool is_match = search->prefix ? starts_with(basename(module.path), search->prefix)
                                   : module_holds(&module, search->address);
    if (!is_match)
        return false;
    *search->found = module;
    if (search->path)
        snprintf(search->path, PATH_MAX, "%s", module.path);
    return true;
}

bool module_named(const char *prefix, struct module *module) {
    return walk(match, &(struct search){.prefix = prefix, .found = module});
}

bool module_numbered(size_t index, struct module *module, char path[PATH_MAX]) {
    return walk(match,
                &(struct search){.prefix = "", .skipped = index, .found = module, .path = path});
}

bool module_at(uintptr_t address, struct module *module) {
    return walk(match, &(struct search){.address = address, .found = module});
}

static int read_count(struct dl_phdr_info *info, size_t size, void *count) {
    (void)size;
    *(uint64_t *)count = info->dlpi_adds;
    return 1;
}

uint64_t modules_loaded(void) {
    uint64_t count = 0;
    walk(read_count, &count);
    return count;
}
