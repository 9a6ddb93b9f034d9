#include "tracer/core/imports.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "schema/basics.h"

#if defined(__x86_64__)
#define IS_IMPORT(type) \
    ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT || (type) == R_X86_64_64)
#elif defined(__aarch64__)
#define IS_IMPORT(type) \
    ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT || (type) == R_AARCH64_ABS64)
#endif

// A virtual function has a slot in the table of each class that inherits it.
#define MAX_SLOTS 16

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

// Where a module keeps the address of one function that it imports.
struct slots {
    const char *symbol;
    size_t count;
    void **at[MAX_SLOTS];
};

static struct slots find_slots(const struct module *module, const char *pattern) {
    static const int64_t TABLES[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const ElfW(Sym) *symbols = dynamic_table(module, DT_SYMTAB);
    const char *names = dynamic_table(module, DT_STRTAB);
    size_t literal = strcspn(pattern, "*");
    struct slots slots = {0};
    for (size_t t = 0; t < COUNT_OF(TABLES) && symbols && names; t++) {
        const ElfW(Rela) *relocations = dynamic_table(module, TABLES[t][0]);
        size_t count = relocations ? dynamic_value(module, TABLES[t][1]) / sizeof *relocations : 0;
        for (size_t i = 0; i < count && slots.count < MAX_SLOTS; i++) {
            uint64_t info = relocations[i].r_info;
            if (!IS_IMPORT(ELF64_R_TYPE(info)) || relocations[i].r_addend)
                continue;
            const char *name = names + symbols[ELF64_R_SYM(info)].st_name;
            if (slots.symbol ? name != slots.symbol
                             : strncmp(name, pattern, literal) != 0 || fnmatch(pattern, name, 0))
                continue;
            slots.symbol = name;
            slots.at[slots.count++] = (void **)(module->bias + relocations[i].r_offset);
        }
    }
    return slots;
}

static bool is_in_data(const struct module *module, uintptr_t address) {
    for (int i = 0; i < module->header_count; i++) {
        const ElfW(Phdr) *header = &module->headers[i];
        if (header->p_type == PT_LOAD && address - module->bias - header->p_vaddr < header->p_memsz)
            return header->p_flags & PF_W;
    }
    return false;
}

static bool write_to_read_only(void *page, size_t page_bytes, void **slot, void *value) {
    // Another thread could make the page read-only again before this one has written.
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool is_writable = mprotect(page, page_bytes, PROT_READ | PROT_WRITE) == 0;
    if (is_writable) {
        __atomic_store_n(slot, value, __ATOMIC_RELEASE);
        mprotect(page, page_bytes, PROT_READ);
    }
    pthread_mutex_unlock(&lock);
    return is_writable;
}

bool module_write_slot(const struct module *module, void **slot, void *value) {
    if (!is_in_data(module, (uintptr_t)slot))
        return false;
    uintptr_t page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t page = (uintptr_t)slot & -page_bytes;
    // The loader rounds both ends of the read-only part down to a page.
    const ElfW(Phdr) *relro = find_header(module, PT_GNU_RELRO);
    uintptr_t start = relro ? module->bias + relro->p_vaddr : 0;
    bool is_read_only =
        relro && page >= (start & -page_bytes) && page < ((start + relro->p_memsz) & -page_bytes);
    if (is_read_only)
        return write_to_read_only((void *)page, page_bytes, slot, value);
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    return true;
}

static bool write_slots(const struct module *module, const struct slots *slots, void *value) {
    bool is_done = slots->count;
    for (size_t i = 0; i < slots->count && is_done; i++)
        is_done = module_write_slot(module, slots->at[i], value);
    return is_done;
}

bool module_imports(const struct module *module, const char *pattern) {
    return find_slots(module, pattern).count;
}

bool module_redirect(const struct module *module, const char *pattern, void *replacement) {
    struct slots slots = find_slots(module, pattern);
    return write_slots(module, &slots, replacement);
}

// It comes from dlsym, not from the slot: under lazy binding the slot holds a stub that would write
// it back over us. The loader takes the first in the process, such as a preloaded stand-in, unless
// that has versions: it may then be another release than the module's own library.
static void *bound_function(void *handle, const struct slots *slots) {
    void *own = dlsym(handle, slots->symbol);
    void *first = dlsym(RTLD_DEFAULT, slots->symbol);
    struct module home;
    bool is_first = !own || *slots->at[0] == first ||
                    (module_at((uintptr_t)first, &home) && !dynamic_value(&home, DT_VERDEF));
    return first && is_first ? first : own;
}

bool module_intercept(const struct module *module, void *handle, const char *pattern,
                      void *replacement, void **original) {
    struct slots slots = find_slots(module, pattern);
    void *target = slots.count ? bound_function(handle, &slots) : NULL;
    // An executable that takes a function's address exports its own stub under that name.
    bool is_stub = !*module->path && module_holds(module, (uintptr_t)target);
    if (!target || is_stub || (*original && *original != target))
        return false;
    *original = target;
    return write_slots(module, &slots, replacement);
}
