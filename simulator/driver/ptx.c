#include <elf.h>
#include <stb/stb_ds.h>
#include <string.h>

#include "simulator/driver/driver.h"
#include "simulator/driver/image.h"

#define SPACE " \t\r\n"
#define SECTION_CUDA_INFO SHT_LOPROC

static size_t append(uint8_t **buffer, const void *bytes, size_t size) {
    size_t offset = arrlenu(*buffer);
    memcpy(arraddnptr(*buffer, size), bytes, size);
    return offset;
}

// A declaration reads ".param .u64 name" or ".param .align 8 .b8 name[24]".
static struct argument place_argument(char *declaration, uint32_t end_of_previous) {
    unsigned long element_bytes = 0;
    unsigned long alignment = 0;
    const char *bracket = strchr(declaration, '[');
    unsigned long count = bracket ? strtoul(bracket + 1, NULL, 10) : 1;
    char *rest;
    for (char *word = strtok_r(declaration, SPACE, &rest); word && !element_bytes;
         word = strtok_r(NULL, SPACE, &rest)) {
        if (strcmp(word, ".align") == 0)
            alignment = strtoul(rest, NULL, 10);
        else if (word[0] == '.' && word[1] && strchr("bsuf", word[1]))
            element_bytes = strtoul(word + 2, NULL, 10) / 8;
    }
    alignment = MAX(MAX(alignment, element_bytes), 1);
    return (struct argument){(uint32_t)round_up(end_of_previous, alignment),
                             (uint32_t)(element_bytes * count)};
}

static void append_arguments(uint8_t **file, const char *list) {
    AUTO_FREE char *text = strndup(list, strcspn(list, ")"));
    struct argument argument = {0};
    uint16_t ordinal = 0;
    char *rest;
    for (char *item = strtok_r(text, ",", &rest); item && strstr(item, ".param");
         item = strtok_r(NULL, ",", &rest)) {
        argument = place_argument(item, argument.offset + argument.size);
        bool is_large = argument.size >= 1U << (32 - INFO_SIZE_SHIFT);
        struct info_argument record = {
            .format = INFO_FORMAT_SIZED,
            .attribute = is_large ? INFO_LARGE_ARGUMENT : INFO_ARGUMENT,
            .length = sizeof record - 4,
            .ordinal = ordinal++,
            .offset = (uint16_t)argument.offset,
            .size_word = is_large ? argument.size : argument.size << INFO_SIZE_SHIFT,
        };
        append(file, &record, sizeof record);
    }
}

struct cubin ptx_to_cubin(const char *ptx) {
    if (!strstr(ptx, ".version"))
        return (struct cubin){0};
    Elf64_Ehdr elf = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = EM_CUDA,
        .e_ehsize = sizeof elf,
        .e_shentsize = sizeof(Elf64_Shdr),
    };
    uint8_t *file = NULL;
    uint8_t *names = NULL;
    Elf64_Shdr *sections = NULL;
    append(&file, &elf, sizeof elf);
    arrput(names, 0);
    arrput(sections, (Elf64_Shdr){0});

    for (const char *at = ptx; (at = strstr(at, ".entry"));) {
        at += strlen(".entry");
        at += strspn(at, SPACE);
        Elf64_Shdr section = {.sh_type = SECTION_CUDA_INFO, .sh_offset = arrlenu(file)};
        section.sh_name =
            (uint32_t)append(&names, INFO_SECTION_PREFIX, strlen(INFO_SECTION_PREFIX));
        append(&names, at, strcspn(at, "(" SPACE));
        arrput(names, 0);
        at += strcspn(at, "({");
        if (*at == '(')
            append_arguments(&file, at + 1);
        section.sh_size = arrlenu(file) - section.sh_offset;
        arrput(sections, section);
    }

    while (arrlenu(names) % sizeof(uint64_t))
        arrput(names, 0);
    Elf64_Shdr name_table = {.sh_type = SHT_STRTAB, .sh_size = arrlenu(names)};
    name_table.sh_offset = append(&file, names, arrlenu(names));
    elf.e_shstrndx = (uint16_t)arrlen(sections);
    arrput(sections, name_table);
    elf.e_shnum = (uint16_t)arrlen(sections);
    elf.e_shoff = append(&file, sections, arrlenu(sections) * sizeof *sections);
    memcpy(file, &elf, sizeof elf);

    struct cubin cubin = {memcpy(sim_zeroed(arrlenu(file)), file, arrlenu(file)), arrlenu(file),
                          true};
    arrfree(file);
    arrfree(names);
    arrfree(sections);
    return cubin;
}
