#include "tracer/core/virtual_tables.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_TABLE_BYTES 1024

struct symbol_table {
    const ElfW(Sym) * symbols;
    size_t count;
    const char *names;
    size_t names_size;
};

static bool is_inside(const ElfW(Shdr) * section, size_t file_size) {
    return section->sh_offset <= file_size && section->sh_size <= file_size - section->sh_offset;
}

static struct symbol_table read_symbols(const char *file, size_t size) {
    const ElfW(Ehdr) *header = (const void *)file;
    if (size < sizeof *header || header->e_shoff > size ||
        header->e_shnum > (size - header->e_shoff) / sizeof(ElfW(Shdr)))
        return (struct symbol_table){0};
    const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
    for (const ElfW(Shdr) *each = sections; each < sections + header->e_shnum; each++) {
        if (each->sh_type != SHT_SYMTAB || each->sh_link >= header->e_shnum)
            continue;
        const ElfW(Shdr) *names = &sections[each->sh_link];
        if (is_inside(each, size) && is_inside(names, size))
            return (struct symbol_table){(const void *)(file + each->sh_offset),
                                         each->sh_size / sizeof(ElfW(Sym)), file + names->sh_offset,
                                         names->sh_size};
    }
    return (struct symbol_table){0};
}

static bool is_called(const struct symbol_table *all, const ElfW(Sym) * symbol, const char *name) {
    return symbol->st_name + strlen(name) < all->names_size &&
           memcmp(all->names + symbol->st_name, name, strlen(name) + 1) == 0;
}

// The names take a hundred megabytes, so one is read only where all else about its symbol fits.
static size_t find_slots(const struct module *module, const struct symbol_table *all,
                         const char *name, const char *const *functions, size_t count,
                         void ***slots) {
    const ElfW(Sym) *end = all->symbols + all->count;
    const ElfW(Sym) *table = all->symbols;
    while (table < end && !(ELF64_ST_TYPE(table->st_info) == STT_OBJECT &&
                            table->st_size > count * sizeof(void *) &&
                            table->st_size <= MOST_TABLE_BYTES && is_called(all, table, name)))
        table++;
    if (table == end || !module_holds(module, module->bias + table->st_value) ||
        !module_holds(module, module->bias + table->st_value + table->st_size))
        return 0;
    void **first = (void **)(module->bias + table->st_value);
    size_t found = 0;
    for (const ElfW(Sym) *symbol = all->symbols; symbol < end; symbol++)
        for (void **slot = first; slot < first + table->st_size / sizeof *slot; slot++)
            for (size_t i = 0; (uintptr_t)*slot == module->bias + symbol->st_value && i < count;
                 i++)
                if (!slots[i] && is_called(all, symbol, functions[i])) {
                    slots[i] = slot;
                    found++;
                }
    return found;
}

bool virtual_table_find(const struct module *module, const char *table,
                        const char *const *functions, size_t count, void ***slots) {
    int descriptor = open(module->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    struct stat status;
    size_t size = fstat(descriptor, &status) == 0 ? (size_t)status.st_size : 0;
    char *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (file == MAP_FAILED)
        return false;
    struct symbol_table all = read_symbols(file, size);
    memset((void *)slots, 0, count * sizeof *slots);
    size_t found = all.count ? find_slots(module, &all, table, functions, count, slots) : 0;
    munmap(file, size);
    return found == count;
}
