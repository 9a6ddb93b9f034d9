#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "analyzer/input/smi/smi_forms.h"
#include "schema/basics.h"

// The figure that ends just before `end`.
static double mebibytes_before(const char *line, const char *end) {
    while (end > line && end[-1] == ' ')
        end--;
    while (end > line && isdigit((unsigned char)end[-1]))
        end--;
    return isdigit((unsigned char)*end) ? strtod(end, NULL) * MIB : -1;
}

// Where `unit` is at the "iB" of "1234MiB", or of "15.20GiB" as nvitop has it.
static double size_before(const char *line, const char *unit) {
    if (!unit || unit == line || !strchr("KMG", unit[-1]))
        return -1;
    const char *start = unit - 1;
    while (start > line && start[-1] == ' ')
        start--;
    while (start > line && (isdigit((unsigned char)start[-1]) || start[-1] == '.'))
        start--;
    double scale = unit[-1] == 'G' ? GIB : unit[-1] == 'M' ? MIB : KIB;
    return isdigit((unsigned char)*start) ? strtod(start, NULL) * scale : -1;
}

// "|   0  NVIDIA A100-SXM4-40GB    On  | 00000000:07:00.0 Off |", and on a later line
// "| N/A   30C    P0    50W / 400W |  1234MiB / 40960MiB |".
static bool read_card(struct smi_samples *samples, const char *line) {
    const char *sizes = strstr(line, "iB /");
    if (sizes) {
        samples_set_total(samples, fmax(size_before(line, strstr(sizes + 1, "iB")), 0));
        return samples_add_card(samples, size_before(line, sizes));
    }
    const char *first = line + strspn(line, "| ");
    const char *after = first + strspn(first, "0123456789");
    if (after > first && *after == ' ' && strchr(after, ':')) {
        samples->card = strtoull(first, NULL, 10);
        const char *name = after + strspn(after, " ");
        const char *end = strstr(name, "  ");
        samples_name_card(samples, name, end ? (size_t)(end - name) : 0);
    }
    return true;
}

// "|    0   N/A  N/A    411    C   python    23096MiB |". Older drivers have no N/A columns.
// In nvitop, the user follows the type, and then come five figures and the command.
static bool read_process(struct smi_reading *reading, const char *line) {
    struct cells *cells = &reading->cells;
    cells_split(cells, line + 1, ' ');
    if (!isdigit((unsigned char)*cell_at(cells, 0)))
        return true;
    int type = 2;
    while (*cell_at(cells, type) &&
           cell_at(cells, type)[strspn(cell_at(cells, type), "CGM+")] != '\0')
        type++;
    const char *size = strstr(line, "MiB") ?: strstr(line, "GiB");
    int name = type + (reading->section == SECTION_NVITOP_PROCESSES ? 7 : 1);
    reading->samples.card = strtoull(cells->items[0], NULL, 10);
    return size && *cell_at(cells, type) &&
           samples_add_process(&reading->samples, strtoull(cells->items[type - 1], NULL, 10),
                               cell_at(cells, name), size_before(line, size + 1));
}

// "user:python/411(1200M)". With no -p there is no pid, and the process is not listed.
static void read_gpustat_processes(struct smi_reading *reading, const char *list) {
    cells_split(&reading->cells, list, ' ');
    for (size_t i = 0; i < reading->cells.count; i++) {
        const char *entry = reading->cells.items[i];
        const char *slash = strrchr(entry, '/');
        const char *size = slash ? strchr(slash, '(') : NULL;
        if (!size)
            continue;
        snprintf(reading->process.name, sizeof reading->process.name, "%.*s", (int)(slash - entry),
                 entry);
        samples_add_process(&reading->samples, strtoull(slash + 1, NULL, 10), reading->process.name,
                            strtod(size + 1, NULL) * MIB);
    }
}

// "[0] NVIDIA A10 | 35'C,  90 % |  1234 / 24576 MB | user:python/411(1200M)".
static bool read_gpustat(struct smi_reading *reading, const char *line) {
    struct smi_samples *samples = &reading->samples;
    const char *unit = strstr(line, " MB");
    const char *slash = unit ? memrchr(line, '/', (size_t)(unit - line)) : NULL;
    const char *name = strstr(line, "] ");
    if (!slash || !name)
        return false;
    samples->card = strtoull(line + 1, NULL, 10);
    samples_name_card(samples, name + 2, strcspn(name + 2, "|"));
    samples_set_total(samples, strtod(slash + 1, NULL) * MIB);
    if (!samples_add_card(samples, mebibytes_before(line, slash)))
        return false;
    read_gpustat_processes(reading, unit);
    return true;
}

bool smi_read_table_line(struct smi_reading *reading, struct text_line line) {
    const char *text = line.text + strspn(line.text, " \t");
    if (*text == '[' && strchr(text, '|'))
        return read_gpustat(reading, text);
    if (*text != '|') {
        // gpustat puts the host's name before the time, and the driver's version after it.
        const char *time = *text != '+' && has_time_of_day(text) ? text : NULL;
        for (const char *gap = text; time && (gap = strstr(gap, "  ")); gap++)
            time = isalpha((unsigned char)gap[2]) && has_time_of_day(gap) ? gap : time;
        char when[64];
        snprintf(when, sizeof when, "%s", time ? time + strspn(time, " ") : "");
        char *version = time ? strstr(strchr(when, ':') ?: when, "  ") : NULL;
        if (version)
            *version = '\0';
        return !*text || *text == '+' || (time && wall_clock_set(&reading->samples.clock, when));
    }
    if (strstr(text, "Processes"))
        reading->section = SECTION_PROCESSES;
    else if (strstr(text, "GPU-MEM"))
        reading->section = SECTION_NVITOP_PROCESSES;
    else if (strstr(text, "Memory-Usage") || strstr(text, "MIG dev"))
        reading->section = strstr(text, "Fan") ? SECTION_CARDS : SECTION_OTHER;
    else if (reading->section == SECTION_CARDS)
        return read_card(&reading->samples, text);
    else if (reading->section == SECTION_PROCESSES || reading->section == SECTION_NVITOP_PROCESSES)
        return read_process(reading, text);
    return true;
}
