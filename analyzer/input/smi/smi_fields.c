#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "analyzer/input/smi/smi_forms.h"
#include "schema/basics.h"

// A MIG instance's memory is further in than its card's.
#define CARD_INDENT 4

#define IS(name) (strcasecmp(key, name) == 0)

static double bytes_of(const char *value) {
    struct amount amount = amount_of(value, MIB);
    return amount.is_number ? amount.value * (amount.unit_bytes ?: MIB) : NAN;
}

static char *trimmed(char *text, size_t size) {
    while (size && strchr(" \t\",", text[size - 1]))
        size--;
    text[size] = '\0';
    return text + strspn(text, " \t\"");
}

static const char *label_of(const char *line, const char *label, char text[64]) {
    const char *start = strstr(line, label);
    start = start ? start + strlen(label) : "";
    snprintf(text, 64, "%.*s", (int)strcspn(start, "\""), start);
    return text;
}

// DCGM_FI_DEV_FB_USED{gpu="0",modelName="NVIDIA A10"} 1234. What is free comes first.
static bool read_metric(struct smi_reading *reading, const char *line) {
    struct smi_samples *samples = &reading->samples;
    bool is_used = strcasestr(line, "_FB_USED{");
    if (!is_used && !strcasestr(line, "_FB_FREE{"))
        return true;
    char label[64];
    samples_choose_card(samples, label_of(line, "gpu=\"", label));
    label_of(line, "modelName=\"", label);
    samples_name_card(samples, label, strlen(label));
    const char *end = strrchr(line, '}');
    if (!end || samples->card >= TRACE_MAX_DEVICES || strstr(line, "GPU_I_ID=\""))
        return false;
    double bytes = strtod(end + 1, NULL) * MIB;
    double *free_bytes = &reading->free_bytes[samples->card];
    if (is_used && *free_bytes > 0)
        samples_set_total(samples, bytes + *free_bytes);
    *free_bytes = is_used ? 0 : bytes;
    return !is_used || samples_add_card(samples, bytes);
}

static bool read_process_field(struct smi_reading *reading, const char *key, const char *value) {
    typeof(reading->process) *process = &reading->process;
    if (IS("Process ID") || IS("pid"))
        process->pid = strtoull(value, NULL, 10);
    if (IS("Name") || IS("process_name") || IS("command"))
        snprintf(process->name, sizeof process->name, "%s", value);
    if (IS("Used GPU Memory") || IS("used_memory") || IS("gpu_memory_usage")) {
        process->bytes = bytes_of(value);
        process->has_bytes = true;
    }
    if (!process->pid || !process->has_bytes)
        return true;
    bool is_added =
        samples_add_process(&reading->samples, process->pid, process->name, process->bytes);
    *process = (typeof(*process)){0};
    return is_added;
}

static bool read_pair(struct smi_reading *reading, const char *key, const char *value) {
    struct smi_samples *samples = &reading->samples;
    bool is_in_memory = reading->section == SECTION_CARDS;
    if (IS("Timestamp") || IS("query_time"))
        return wall_clock_set(&samples->clock, value);
    if (IS("index")) {
        reading->section = SECTION_OTHER;
        samples_choose_card(samples, value);
    } else if (IS("Processes")) {
        reading->section = SECTION_PROCESSES;
    } else if (reading->section == SECTION_PROCESSES) {
        return read_process_field(reading, key, value);
    } else if (IS("Product Name") || IS("product_name") || strcmp(key, "name") == 0) {
        samples_name_card(samples, value, strlen(value));
    } else if ((is_in_memory && IS("Total")) || IS("memory.total")) {
        samples_set_total(samples, bytes_of(value));
    } else if ((is_in_memory && IS("Used")) || IS("memory.used")) {
        reading->section = SECTION_OTHER;
        return samples_add_card(samples, bytes_of(value));
    }
    return true;
}

bool smi_read_field(struct smi_reading *reading, struct text_line line) {
    size_t indent = strspn(line.text, " \t");
    char *text = trimmed(line.text, line.size);
    if (strncasecmp(text, "DCGM_", 5) == 0)
        return read_metric(reading, text);
    if ((starts_with(text, "GPU 0") && strchr(text, ':')) || starts_with(text, "<gpu id=")) {
        reading->section = SECTION_OTHER;
        samples_choose_card(&reading->samples, text);
        return true;
    }
    if (strcmp(text, "FB Memory Usage") == 0 || strcmp(text, "<fb_memory_usage>") == 0) {
        reading->section = indent <= CARD_INDENT ? SECTION_CARDS : SECTION_OTHER;
        return true;
    }
    bool is_xml = *text == '<';
    char *split = is_xml ? strchr(text, '>') : strstr(text, ": ");
    if (!split && has_time_of_day(text))
        return wall_clock_set(&reading->samples.clock, text);
    if (!split)
        return read_pair(reading, text, "") && !isdigit((unsigned char)*text);
    const char *value = trimmed(split + 1, strcspn(split + 1, is_xml ? "<" : ""));
    return read_pair(reading, trimmed(text + is_xml, (size_t)(split - text - is_xml)), value);
}
