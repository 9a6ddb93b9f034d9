// Which form a log has, and which of its columns is which: by a heading if there is one, or else by
// what the first rows hold.
#pragma once

#include "analyzer/input/files/text_lines.h"
#include "analyzer/input/smi/smi_cells.h"

#define NO_COLUMN (-1)

enum smi_column {
    COLUMN_USED,
    COLUMN_TOTAL,
    COLUMN_FREE,
    COLUMN_DATE,
    COLUMN_TIME,
    COLUMN_CARD, // an index, a UUID or a bus id
    COLUMN_NAME,
    COLUMN_PID,
    COLUMN_COMMAND,
    COLUMN_LIMIT
};

enum smi_form {
    FORM_NONE,
    FORM_COLUMNS,
    FORM_TABLE,
    FORM_FIELDS,
    FORM_UNCLEAR
};

struct smi_layout {
    enum smi_form form;
    char delimiter;
    size_t cell_count;
    int columns[COLUMN_LIMIT];
    double units[COLUMN_FREE + 1]; // in bytes, for cells that have none
    bool is_guessed;
    struct error unclarity; // with FORM_UNCLEAR
};

struct smi_layout smi_layout_of(const struct stream *stream);
