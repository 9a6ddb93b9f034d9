// A reader for each form of log. It is given every line, and says whether it understood it.
#pragma once

#include "analyzer/input/smi/smi_layout.h"
#include "analyzer/input/smi/smi_samples.h"

struct smi_reading {
    struct smi_samples samples;
    struct smi_layout layout;
    struct cells cells;
    size_t last_size; // of the last row's last cell
    bool is_cut;
    enum {
        SECTION_OTHER,
        SECTION_CARDS,
        SECTION_PROCESSES,
        SECTION_NVITOP_PROCESSES
    } section;
    // Of a process whose fields come a line at a time.
    struct {
        uint64_t pid;
        char name[256];
        double bytes;
        bool has_bytes;
    } process;
    double free_bytes[TRACE_MAX_DEVICES];
};

// nvidia-smi's CSV, dmon and pmon, and dcgmi dmon.
bool smi_read_row(struct smi_reading *reading, struct text_line line);
// What nvidia-smi and gpustat print with no options.
bool smi_read_table_line(struct smi_reading *reading, struct text_line line);
// A field a line: nvidia-smi -q, with or without -x; gpustat --json; and dcgm-exporter.
bool smi_read_field(struct smi_reading *reading, struct text_line line);
