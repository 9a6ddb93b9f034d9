#include "tracer/sources/cuda/kernels/cubin.h"

#include <elf.h>

#include "schema/basics.h"
#include "schema/cursor.h"

#define SECTION_PREFIX ".nv.info."
#define MAX_ARGUMENT_BYTES 32764

enum {
    FORMAT_SIZED = 4, // the last of the formats; the others keep their value in the header
    ATTRIBUTE_ARGUMENT = 0x17,
    ATTRIBUTE_LARGE_ARGUMENT = 0x45,
    ARGUMENT_SIZE_SHIFT = 18
};

struct record_header {
    uint8_t format;
    uint8_t attribute;
    uint16_t length;
};

struct argument_record {
    uint32_t index;
    uint16_t ordinal;
    uint16_t offset;
    uint32_t size_word;
};

// Each argument must be there, once, after the one before it.
static bool is_sound(const struct kernel_layout *layout, const uint16_t *offsets) {
    uint32_t end = 0;
    for (uint32_t i = 0; i < layout->count; i++) {
        if (!layout->sizes[i] || offsets[i] < end)
            return false;
        end = (uint32_t)offsets[i] + layout->sizes[i];
    }
    return end <= MAX_ARGUMENT_BYTES;
}

static bool read_layout(struct cursor records, struct kernel_layout *layout) {
    uint16_t offsets[CUBIN_MAX_ARGUMENTS] = {0};
    while (records.left) {
        struct record_header header;
        if (!cursor_read(&records, &header, sizeof header) || !header.format ||
            header.format > FORMAT_SIZED)
            return false;
        struct cursor body =
            cursor_take(&records, header.format == FORMAT_SIZED ? header.length : 0);
        if (header.attribute != ATTRIBUTE_ARGUMENT && header.attribute != ATTRIBUTE_LARGE_ARGUMENT)
            continue;
        struct argument_record argument;
        if (!cursor_read(&body, &argument, sizeof argument) || body.left)
            return false;
        if (argument.ordinal >= CUBIN_MAX_ARGUMENTS)
            continue;
        if (layout->sizes[argument.ordinal])
            return false;
        offsets[argument.ordinal] = argument.offset;
        layout->sizes[argument.ordinal] = (uint16_t)(header.attribute == ATTRIBUTE_ARGUMENT
                                                         ? argument.size_word >> ARGUMENT_SIZE_SHIFT
                                                         : argument.size_word);
        layout->count = MAX(layout->count, argument.ordinal + 1U);
    }
    return !records.failed && is_sound(layout, offsets);
}

static bool read_section(struct cursor file, const Elf64_Ehdr *elf, uint64_t index,
                         Elf64_Shdr *section) {
    cursor_take(&file, elf->e_shoff);
    struct cursor header = cursor_slice(file, index * sizeof *section, sizeof *section);
    return cursor_read(&header, section, sizeof *section);
}

static const char *kernel_name(struct cursor names, uint32_t offset) {
    cursor_take(&names, offset);
    if (names.failed || !memchr(names.at, '\0', names.left))
        return NULL;
    const char *name = (const char *)names.at;
    return starts_with(name, SECTION_PREFIX) ? name + strlen(SECTION_PREFIX) : NULL;
}

void cubin_visit_kernels(const void *cubin, size_t size, kernel_visitor *visit, void *context) {
    const struct cursor file = {.at = cubin, .left = cubin ? size : 0};
    struct cursor start = file;
    Elf64_Ehdr elf;
    Elf64_Shdr section;
    if (!cursor_read(&start, &elf, sizeof elf) || memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0 ||
        elf.e_ident[EI_CLASS] != ELFCLASS64 || elf.e_shentsize != sizeof section ||
        !read_section(file, &elf, 0, &section))
        return;
    // Counts too large for the header are kept in the first section.
    uint64_t count = elf.e_shnum ?: section.sh_size;
    if (!read_section(file, &elf, elf.e_shstrndx == SHN_XINDEX ? section.sh_link : elf.e_shstrndx,
                      &section))
        return;
    struct cursor names = cursor_slice(file, section.sh_offset, section.sh_size);

    for (uint64_t i = 1; i < count && read_section(file, &elf, i, &section); i++) {
        const char *name = kernel_name(names, section.sh_name);
        if (!name)
            continue;
        struct kernel_layout layout = {0};
        if (!read_layout(cursor_slice(file, section.sh_offset, section.sh_size), &layout))
            layout.count = 0;
        visit(context, name, &layout);
    }
}
