#include "simulator/driver/image.h"

#include <elf.h>
#include <lz4.h>
#include <stb/stb_ds.h>
#include <string.h>
#include <zstd.h>

#include "simulator/driver/driver.h"

// The container is undocumented; this is how nvcc's output and PyTorch's wheels are laid out.
#define WRAPPER_MAGIC 0x466243b1
#define FATBIN_MAGIC 0xba55ed50
enum {
    ENTRY_PTX = 1,
    ENTRY_CUBIN = 2,
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    DEVICE_ARCHITECTURE = 80
};

struct wrapper {
    uint32_t magic;
    uint32_t version;
    const void *fatbin;
};

struct fatbin {
    uint32_t magic;
    uint16_t version;
    uint16_t header_size;
    uint64_t size;
};

struct entry {
    uint16_t kind;
    uint16_t version;
    uint32_t header_size;
    uint64_t size;
    uint32_t packed_size;
    uint32_t unused[2];
    uint32_t architecture;
    uint32_t name[2];
    uint64_t flags;
    uint64_t zero;
    uint64_t unpacked_size;
};

// Arguments are laid out alike on every architecture, so any cubin will do.
static int preference(const struct entry *entry) {
    if (entry->kind == ENTRY_CUBIN)
        return entry->architecture == DEVICE_ARCHITECTURE ? 3 : 2;
    return entry->kind == ENTRY_PTX;
}

static struct cubin unpack(const struct entry *entry) {
    const char *data = (const char *)entry + entry->header_size;
    size_t size = entry->flags & (FLAG_LZ4 | FLAG_ZSTD) ? entry->unpacked_size : entry->size;
    char *bytes = sim_zeroed(size + 1);
    if (entry->flags & FLAG_ZSTD)
        ZSTD_decompress(bytes, size, data, entry->packed_size);
    else if (entry->flags & FLAG_LZ4)
        LZ4_decompress_safe(data, bytes, (int)entry->packed_size, (int)size);
    else
        memcpy(bytes, data, size);
    if (memcmp(bytes, ELFMAG, SELFMAG) == 0)
        return (struct cubin){(uint8_t *)bytes, size, false};
    struct cubin compiled = ptx_to_cubin(bytes);
    free(bytes);
    return compiled;
}

static struct cubin from_fatbin(const struct fatbin *fatbin) {
    const char *at = (const char *)fatbin + fatbin->header_size;
    const struct entry *best = NULL;
    for (const char *end = at + fatbin->size; at < end;) {
        const struct entry *entry = (const struct entry *)at;
        if (preference(entry) > (best ? preference(best) : 0))
            best = entry;
        at += entry->header_size + entry->size;
    }
    return best ? unpack(best) : (struct cubin){0};
}

static struct cubin from_elf(const Elf64_Ehdr *elf) {
    size_t size = MAX(elf->e_shoff + (size_t)elf->e_shnum * elf->e_shentsize,
                      elf->e_phoff + (size_t)elf->e_phnum * elf->e_phentsize);
    return (struct cubin){memcpy(sim_zeroed(size), elf, size), size, false};
}

struct cubin image_to_cubin(const void *image) {
    uint32_t magic;
    memcpy(&magic, image, sizeof magic);
    if (magic == WRAPPER_MAGIC)
        return from_fatbin(((const struct wrapper *)image)->fatbin);
    if (magic == FATBIN_MAGIC)
        return from_fatbin(image);
    return memcmp(image, ELFMAG, SELFMAG) == 0 ? from_elf(image) : ptx_to_cubin(image);
}

// Written apart from the tracer's parser on purpose: each is a check on the other.
static void read_arguments(const uint8_t *at, const uint8_t *end, struct argument **arguments) {
    while (at < end) {
        struct info_argument record = {0};
        memcpy(&record, at, MIN(sizeof record, (size_t)(end - at)));
        at += 4 + (record.format == INFO_FORMAT_SIZED ? record.length : 0);
        if (record.attribute != INFO_ARGUMENT && record.attribute != INFO_LARGE_ARGUMENT)
            continue;
        while (arrlen(*arguments) <= record.ordinal)
            arrput(*arguments, (struct argument){0});
        (*arguments)[record.ordinal] = (struct argument){
            record.offset, record.attribute == INFO_ARGUMENT ? record.size_word >> INFO_SIZE_SHIFT
                                                             : record.size_word & UINT16_MAX};
    }
}

static const Elf64_Shdr *section_at(struct cubin cubin, size_t index) {
    return (const Elf64_Shdr *)(cubin.bytes + ((const Elf64_Ehdr *)cubin.bytes)->e_shoff) + index;
}

static size_t section_count(struct cubin cubin) {
    return ((const Elf64_Ehdr *)cubin.bytes)->e_shnum;
}

// The kernel that a section describes, or NULL.
static const char *kernel_of(struct cubin cubin, size_t index) {
    const Elf64_Shdr *names = section_at(cubin, ((const Elf64_Ehdr *)cubin.bytes)->e_shstrndx);
    const char *name =
        (const char *)cubin.bytes + names->sh_offset + section_at(cubin, index)->sh_name;
    size_t prefix = strlen(INFO_SECTION_PREFIX);
    return strncmp(name, INFO_SECTION_PREFIX, prefix) == 0 ? name + prefix : NULL;
}

bool cubin_find_kernel(struct cubin cubin, const char *name, struct argument **arguments) {
    for (size_t i = 0; i < section_count(cubin); i++) {
        const char *kernel = kernel_of(cubin, i);
        if (kernel && strcmp(kernel, name) == 0) {
            const uint8_t *start = cubin.bytes + section_at(cubin, i)->sh_offset;
            read_arguments(start, start + section_at(cubin, i)->sh_size, arguments);
            return true;
        }
    }
    return false;
}

struct variable *cubin_variables(struct cubin cubin) {
    struct variable *variables = NULL;
    for (size_t i = 0; i < section_count(cubin); i++) {
        const Elf64_Shdr *table = section_at(cubin, i);
        const Elf64_Sym *symbols = (const Elf64_Sym *)(cubin.bytes + table->sh_offset);
        for (size_t at = 0; table->sh_type == SHT_SYMTAB && at < table->sh_size / sizeof *symbols;
             at++) {
            const char *names =
                (const char *)cubin.bytes + section_at(cubin, table->sh_link)->sh_offset;
            if (ELF64_ST_TYPE(symbols[at].st_info) == STT_OBJECT &&
                ELF64_ST_BIND(symbols[at].st_info) == STB_GLOBAL)
                arrput(variables,
                       ((struct variable){names + symbols[at].st_name, symbols[at].st_size, 0}));
        }
    }
    return variables;
}

const char **cubin_kernel_names(struct cubin cubin) {
    const char **names = NULL;
    for (size_t i = 0; i < section_count(cubin); i++)
        if (kernel_of(cubin, i))
            arrput(names, kernel_of(cubin, i));
    return names;
}
