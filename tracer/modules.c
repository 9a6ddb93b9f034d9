#include "tracer/modules.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "schema/basics.h"

#if defined(__x86_64__)
#define IS_IMPORT(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#elif defined(__aarch64__)
#define IS_IMPORT(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#endif

#define MAX_SLOTS 4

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
    struct module *found;
};

static int match(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct search *search = context;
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
    if (is_match)
        *search->found = module;
    return is_match;
}

bool module_named(const char *prefix, struct module *module) {
    return walk(match, &(struct search){.prefix = prefix, .found = module});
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

static const ElfW(Phdr) * find_header(const struct module *module, uint32_t type) {
    for (int i = 0; i < module->header_count; i++)
        if (module->headers[i].p_type == type)
            return &module->headers[i];
    return NULL;
}

static uintptr_t dynamic_value(const struct module *module, int64_t tag) {
    const ElfW(Phdr) *header = find_header(module, PT_DYNAMIC);
    if (!header)
        return 0;
    for (const ElfW(Dyn) *entry = (void *)(module->bias + header->p_vaddr); entry->d_tag; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

// glibc relocates these entries in place, unless the section is read-only.
static const void *dynamic_table(const struct module *module, int64_t tag) {
    uintptr_t value = dynamic_value(module, tag);
    return (void *)(!value || module_holds(module, value) ? value : module->bias + value);
}

// Where the module keeps the address of a function that it imports. Returns how many slots.
static size_t find_slots(const struct module *module, const char *symbol, void **slots[MAX_SLOTS]) {
    static const int64_t TABLES[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const ElfW(Sym) *symbols = dynamic_table(module, DT_SYMTAB);
    const char *names = dynamic_table(module, DT_STRTAB);
    size_t found = 0;
    for (size_t t = 0; t < COUNT_OF(TABLES) && symbols && names; t++) {
        const ElfW(Rela) *relocations = dynamic_table(module, TABLES[t][0]);
        size_t count = relocations ? dynamic_value(module, TABLES[t][1]) / sizeof *relocations : 0;
        for (size_t i = 0; i < count && found < MAX_SLOTS; i++) {
            uint64_t info = relocations[i].r_info;
            if (IS_IMPORT(ELF64_R_TYPE(info)) &&
                strcmp(names + symbols[ELF64_R_SYM(info)].st_name, symbol) == 0)
                slots[found++] = (void **)(module->bias + relocations[i].r_offset);
        }
    }
    return found;
}

static bool write_slot(const struct module *module, void **slot, void *value) {
    uintptr_t page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t page = (uintptr_t)slot & -page_bytes;
    // The loader rounds both ends of the read-only part down to a page.
    const ElfW(Phdr) *relro = find_header(module, PT_GNU_RELRO);
    uintptr_t start = relro ? module->bias + relro->p_vaddr : 0;
    bool is_read_only =
        relro && page >= (start & -page_bytes) && page < ((start + relro->p_memsz) & -page_bytes);
    if (is_read_only && mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE) != 0)
        return false;
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    if (is_read_only)
        mprotect((void *)page, page_bytes, PROT_READ);
    return true;
}

bool module_imports(const struct module *module, const char *symbol) {
    void **slots[MAX_SLOTS];
    return find_slots(module, symbol, slots);
}

bool module_redirect(const struct module *module, const char *symbol, void *replacement) {
    void **slots[MAX_SLOTS];
    size_t count = find_slots(module, symbol, slots);
    bool is_done = count;
    for (size_t i = 0; i < count && is_done; i++)
        is_done = write_slot(module, slots[i], replacement);
    return is_done;
}
