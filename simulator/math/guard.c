#include "simulator/math/guard.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stb/stb_ds.h>
#include <sys/mman.h>
#include <unistd.h>

#include "schema/basics.h"
#include "simulator/settings.h"

// With each one's status for "not supported". NCCL's is "invalid usage".
static const struct library {
    const char *prefix;
    long refusal;
} LIBRARIES[] = {{"cublas", 15},  {"cusparse", 10}, {"cusolver", 9},
                 {"cudnn", 3000}, {"curand", 999},  {"nccl", 5}};

// Both ABIs let a function be called with more arguments than it has.
#define PARAMETERS \
    void *handle, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, \
        long l, long m, long n, long o, long p, double w, double x, double y, double z
#define ARGUMENTS handle, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, w, x, y, z
typedef long any_function(PARAMETERS);

#define MOST_FUNCTIONS 2048

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct { void *key; } * handles;
static struct guarded {
    const char *name;
    any_function *function;
    long refusal;
} guarded[MOST_FUNCTIONS];
static size_t guarded_count;
static _Thread_local const struct guarded *called __attribute__((tls_model("initial-exec")));

static __attribute__((noinline)) long guard(PARAMETERS) {
    const struct guarded *row = called;
    pthread_mutex_lock(&lock);
    bool is_made_up = hmgeti(handles, handle) >= 0;
    pthread_mutex_unlock(&lock);
    if (!is_made_up)
        return row->function(ARGUMENTS);
    sim_refuse(row->name);
    return row->refusal;
}

// An entry for each function, numbered in octal.
// clang-format off
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n) \
    EIGHT(X, n##0) EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3) \
    EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define QUARTER(X, n) \
    SIXTY_FOUR(X, n##0) SIXTY_FOUR(X, n##1) SIXTY_FOUR(X, n##2) SIXTY_FOUR(X, n##3) \
    SIXTY_FOUR(X, n##4) SIXTY_FOUR(X, n##5) SIXTY_FOUR(X, n##6) SIXTY_FOUR(X, n##7)
#define ALL(X) QUARTER(X, 00) QUARTER(X, 01) QUARTER(X, 02) QUARTER(X, 03)
#define DEFINE_ENTRY(number) \
    static long entry_##number(PARAMETERS) { \
        called = &guarded[number]; \
        return guard(ARGUMENTS); \
    }
#define ENTRY_ROW(number) entry_##number,
ALL(DEFINE_ENTRY)
static any_function *const ENTRIES[MOST_FUNCTIONS] = {ALL(ENTRY_ROW)};
// clang-format on

// A function for errors gives a text, and not a status.
static const struct library *library_of(const char *name) {
    for (size_t i = 0; i < COUNT_OF(LIBRARIES); i++)
        if (strncmp(name, LIBRARIES[i].prefix, strlen(LIBRARIES[i].prefix)) == 0)
            return strstr(name, "Error") ? NULL : &LIBRARIES[i];
    return NULL;
}

void *sim_guarded(const char *name, void *function) {
    const struct library *library = library_of(name);
    if (!library || !function)
        return function;
    pthread_mutex_lock(&lock);
    size_t at = 0;
    while (at < guarded_count && guarded[at].function != function)
        at++;
    if (at == guarded_count && at < MOST_FUNCTIONS)
        guarded[guarded_count++] = (struct guarded){strdup(name), function, library->refusal};
    pthread_mutex_unlock(&lock);
    return at < MOST_FUNCTIONS ? (void *)ENTRIES[at] : function;
}

static uintptr_t dynamic_entry(const struct link_map *module, long tag) {
    const ElfW(Dyn) *entry = module->l_ld;
    while (entry->d_tag && entry->d_tag != tag)
        entry++;
    return entry->d_tag ? entry->d_un.d_val : 0;
}

static bool is_entry(const void *function) {
    for (size_t i = 0; i < guarded_count; i++)
        if (ENTRIES[i] == function)
            return true;
    return false;
}

// liblookup answers dlsym with the simulated function, or else with the guard for the real one.
static void guard_imports(const struct link_map *module, void *opened, long table, long size) {
    const ElfW(Rela) *relocations = (void *)dynamic_entry(module, table);
    const ElfW(Sym) *symbols = (void *)dynamic_entry(module, DT_SYMTAB);
    const char *names = (void *)dynamic_entry(module, DT_STRTAB);
    uintptr_t page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
    size_t count = relocations && symbols ? dynamic_entry(module, size) / sizeof *relocations : 0;
    for (size_t i = 0; i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if (symbol->st_shndx != SHN_UNDEF || !library_of(names + symbol->st_name))
            continue;
        void *function = dlsym(opened, names + symbol->st_name);
        void **slot = (void **)(module->l_addr + relocations[i].r_offset);
        if (is_entry(function) && function != *slot &&
            mprotect((void *)((uintptr_t)slot & -page_bytes), page_bytes, PROT_READ | PROT_WRITE) ==
                0)
            *slot = function;
    }
}

static int list_module(struct dl_phdr_info *module, size_t size, void *paths) {
    const char *slash = strrchr(module->dlpi_name, '/');
    bool is_library_itself = slash && strlen(slash) > 4 && library_of(slash + strlen("/lib"));
    if (slash ? !is_library_itself : !*module->dlpi_name)
        arrput(*(char ***)paths, strdup(module->dlpi_name));
    return 0;
}

static int count_loads(struct dl_phdr_info *module, size_t size, void *loads) {
    *(unsigned long long *)loads = module->dlpi_adds;
    return 1;
}

static void guard_new_modules(void) {
    static _Atomic unsigned long long loads_seen;
    unsigned long long loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    if (loads == loads_seen)
        return;
    loads_seen = loads;
    char **paths = NULL;
    dl_iterate_phdr(list_module, &paths);
    for (size_t i = 0; i < arrlenu(paths); i++) {
        void *opened = dlopen(*paths[i] ? paths[i] : NULL, RTLD_LAZY | RTLD_NOLOAD);
        struct link_map *module = NULL;
        if (opened && dlinfo(opened, RTLD_DI_LINKMAP, &module) == 0) {
            guard_imports(module, opened, DT_JMPREL, DT_PLTRELSZ);
            guard_imports(module, opened, DT_RELA, DT_RELASZ);
        }
        if (opened)
            dlclose(opened);
        free(paths[i]);
    }
    arrfree(paths);
}

void *sim_handle_create(size_t size) {
    guard_new_modules();
    void *handle = sim_zeroed(size);
    pthread_mutex_lock(&lock);
    hmputs(handles, (typeof(*handles)){handle});
    pthread_mutex_unlock(&lock);
    return handle;
}

void sim_handle_destroy(void *handle) {
    pthread_mutex_lock(&lock);
    (void)hmdel(handles, handle);
    pthread_mutex_unlock(&lock);
    free(handle);
}
