#include "analyzer/input/smi/smi_layout.h"

#include <ctype.h>
#include <math.h>

#include "analyzer/base/containers.h"
#include "analyzer/input/common/wall_clock.h"
#include "analyzer/input/files/pasted_text.h"

// A title and the command may come first.
#define LINES_BEFORE_HEADING 8
#define LONGEST_CELL 48
// A percentage or a temperature is no more than this.
#define LARGEST_OTHER_FIGURE 110
#define QUERY "--query-gpu=timestamp,index,memory.used,memory.total --format=csv"

#define HAS_ANY(text, ...) has_any(text, (const char *const[]){__VA_ARGS__, NULL})

struct column_counts {
    size_t numbers;
    size_t with_unit;
    size_t times;
    size_t ids;
    size_t names;
    size_t commands;
    bool is_other;
    double least;
    double most;
};

struct head_counts {
    size_t lines;
    size_t table_lines;
    size_t table_sizes;
    size_t fields; // that give the memory in use
    size_t rows;
    bool has_story; // a message that makes it a job's log
    bool has_heading;
    struct column_counts columns[MAX_CELLS];
    struct cells cells;
};

static bool has_any(const char *text, const char *const *parts) {
    while (*parts && !strcasestr(text, *parts))
        parts++;
    return *parts;
}

static enum smi_column column_named(const char *name) {
    static const char *const SHORT_NAMES[][2] = {
        [COLUMN_USED] = {"fb", "FBUSD"},      [COLUMN_TOTAL] = {"FBTTL", "fb_total"},
        [COLUMN_FREE] = {"FBFRE", "fb_free"}, [COLUMN_CARD] = {"Entity", "device"},
        [COLUMN_PID] = {"pid", "process id"}, [COLUMN_COMMAND] = {"command", "process_name"}};
    for (enum smi_column column = 0; column < COLUMN_LIMIT; column++)
        for (size_t i = 0; i < 2 && SHORT_NAMES[column][i]; i++)
            if (strcasecmp(name, SHORT_NAMES[column][i]) == 0)
                return column;
    if ((HAS_ANY(name, "mem", "vram") || unit_in(name)) &&
        !HAS_ANY(name, "%", "util", "percent", "pct", "clock", "temp", "bar1", "protected", "cpu",
                 "host", "system", "reserved"))
        return HAS_ANY(name, "total", "max", "capacity") ? COLUMN_TOTAL
               : HAS_ANY(name, "free", "avail")          ? COLUMN_FREE
               : HAS_ANY(name, "use", "usage") || (unit_in(name) && HAS_ANY(name, "mem", "vram"))
                   ? COLUMN_USED
                   : COLUMN_LIMIT;
    if (HAS_ANY(name, "time", "elapsed", "seconds") || strcmp(name, "ts") == 0)
        return COLUMN_TIME;
    if (HAS_ANY(name, "date"))
        return COLUMN_DATE;
    if (HAS_ANY(name, "name"))
        return COLUMN_NAME;
    bool is_card = HAS_ANY(name, "index", "uuid", "bus_id", "gpu_id", "gpu id", "serial") ||
                   !strcasecmp(name, "gpu");
    return is_card ? COLUMN_CARD : COLUMN_LIMIT;
}

static bool is_heading(const struct cells *cells) {
    for (size_t i = 0; i < cells->count; i++)
        if (isdigit((unsigned char)*cells->items[i]) || strlen(cells->items[i]) > LONGEST_CELL ||
            strpbrk(cells->items[i], "=:"))
            return false;
    return true;
}

// The command that made a log names the columns too, but is not its heading.
static bool take_heading(struct smi_layout *layout, const char *line, struct cells *cells) {
    struct smi_layout found = {.form = FORM_COLUMNS, .delimiter = delimiter_of(line)};
    cells_split(cells, line, found.delimiter);
    found.cell_count = cells->count;
    memset(found.columns, NO_COLUMN, sizeof found.columns);
    for (int i = (int)cells->count; i-- > 0;) {
        enum smi_column column = column_named(cells->items[i]);
        if (column != COLUMN_LIMIT)
            found.columns[column] = i;
        if (column <= COLUMN_FREE)
            found.units[column] = unit_in(cells->items[i]) ?: MIB;
    }
    const int *columns = found.columns;
    bool has_memory = columns[COLUMN_USED] != NO_COLUMN ||
                      (columns[COLUMN_FREE] != NO_COLUMN && columns[COLUMN_TOTAL] != NO_COLUMN);
    bool is_dmons = found.delimiter == ' ' && columns[COLUMN_CARD] != NO_COLUMN;
    if (!is_heading(cells) ||
        (!has_memory && !is_dmons && !HAS_ANY(line, "utilization.", "power.draw")))
        return false;
    if (!has_memory) {
        found.form = FORM_UNCLEAR;
        fail(&found.unclarity, "it has no column of memory in use. Record with %s",
             !is_dmons                          ? "nvidia-smi " QUERY
             : HAS_ANY(line, "Entity")          ? "dcgmi dmon -e 250,252"
             : columns[COLUMN_PID] != NO_COLUMN ? "nvidia-smi pmon -s m -o DT"
                                                : "nvidia-smi dmon -s m -o DT");
    }
    if (columns[COLUMN_PID] != NO_COLUMN && columns[COLUMN_COMMAND] == NO_COLUMN) {
        found.columns[COLUMN_COMMAND] = columns[COLUMN_NAME];
        found.columns[COLUMN_NAME] = NO_COLUMN;
    }
    *layout = found;
    return true;
}

static bool is_row(const struct cells *cells) {
    size_t numbers = 0;
    for (size_t i = 0; i < cells->count; i++) {
        const char *cell = cells->items[i];
        numbers += amount_of(cell, MIB).is_number;
        if (strlen(cell) > LONGEST_CELL || strchr(cell, '=') || strstr(cell, ": "))
            return false;
    }
    return numbers;
}

static void count_row(struct head_counts *counts, struct smi_layout *layout, const char *line) {
    char delimiter = delimiter_of(line);
    cells_split(&counts->cells, line, delimiter);
    if (!is_row(&counts->cells))
        return;
    if (!counts->rows++) {
        layout->delimiter = delimiter;
        layout->cell_count = counts->cells.count;
    }
    for (size_t i = 0; i < counts->cells.count; i++) {
        const char *cell = counts->cells.items[i];
        struct column_counts *column = &counts->columns[i];
        struct amount amount = amount_of(cell, MIB);
        bool is_id = starts_with(cell, "GPU-") || starts_with(cell, "0000");
        column->ids += is_id;
        column->times += !is_id && has_time_of_day(cell);
        column->names += HAS_ANY(cell, "NVIDIA", "Tesla", "GeForce", "Quadro");
        column->commands += !is_id && (*cell == '/' || islower((unsigned char)*cell));
        if (!amount.is_number)
            continue;
        column->least = column->numbers++ ? fmin(column->least, amount.value) : amount.value;
        column->most = fmax(column->most, amount.value);
        column->with_unit += amount.unit_bytes > 0;
        column->is_other |= amount.has_other_unit || (amount.has_fraction && !amount.unit_bytes);
    }
}

// Of two sizes, the total is the one that is never below the other.
static void choose_sizes(const struct head_counts *counts, struct smi_layout *layout, int *sizes) {
    const struct column_counts *columns = counts->columns;
    for (ptrdiff_t i = 0; arrlen(sizes) > 1 && i < arrlen(sizes); i++) {
        bool is_total = true;
        FOR_EACH (other, sizes)
            is_total &= *other == sizes[i] || columns[sizes[i]].most >= columns[*other].most;
        if (is_total && (columns[sizes[i]].least == columns[sizes[i]].most ||
                         layout->columns[COLUMN_CARD] != NO_COLUMN)) {
            layout->columns[COLUMN_TOTAL] = sizes[i];
            arrdel(sizes, i);
            break;
        }
    }
    layout->form = arrlen(sizes) == 1 ? FORM_COLUMNS : FORM_UNCLEAR;
    if (arrlen(sizes) == 1)
        layout->columns[COLUMN_USED] = sizes[0];
    else
        fail(&layout->unclarity,
             "it has no heading, and column %d or column %d could be the memory in use. Put the "
             "names from --query-gpu on a first line",
             sizes[0] + 1, sizes[1] + 1);
}

static void guess_columns(const struct head_counts *counts, struct smi_layout *layout) {
    memset(layout->columns, NO_COLUMN, sizeof layout->columns);
    bool has_units = false;
    for (size_t i = 0; i < layout->cell_count; i++)
        has_units |= counts->columns[i].with_unit > 0;
    int *sizes = NULL;
    for (int i = 0; (size_t)i < layout->cell_count; i++) {
        const struct column_counts *column = &counts->columns[i];
        bool is_plain = column->numbers && !column->is_other && !column->with_unit;
        // An index comes early, and starts again from 0.
        bool is_index = is_plain && !sizes && i <= 2 && column->least == 0 && column->most >= 1 &&
                        column->most < 16 && column->most + 1 <= (double)counts->rows;
        // --query-compute-apps has the pid before the command, or before a size with its unit.
        bool is_pid =
            is_plain && !sizes && (size_t)i + 1 < layout->cell_count &&
            (column[1].commands || (column[1].with_unit && column->least > LARGEST_OTHER_FIGURE));
        if (is_pid)
            layout->columns[COLUMN_PID] = i;
        else if (column->commands && !column->times && layout->columns[COLUMN_PID] == i - 1)
            layout->columns[COLUMN_COMMAND] = i;
        else if (column->times)
            layout->columns[COLUMN_TIME] = i;
        else if (column->names)
            layout->columns[COLUMN_NAME] = i;
        else if (column->ids || is_index)
            layout->columns[COLUMN_CARD] = i;
        else if (has_units ? column->with_unit : is_plain && column->most > LARGEST_OTHER_FIGURE)
            arrput(sizes, i);
    }
    for (size_t i = 0; i < COUNT_OF(layout->units); i++)
        layout->units[i] = MIB;
    layout->is_guessed = true;
    if (sizes)
        choose_sizes(counts, layout, sizes);
    arrfree(sizes);
}

static void count_line(struct head_counts *counts, struct smi_layout *layout, const char *line) {
    counts->has_story |=
        HAS_ANY(line, "out of memory", "compil", "Traceback", "Error:", "memory summary");
    char first = line[strspn(line, " \t")];
    counts->table_lines += strchr("|+[ ", *line) || has_time_of_day(line);
    counts->table_sizes += (first == '|' && strstr(line, "iB /")) ||
                           (first == '[' && strstr(line, " MB") && strchr(line, '|'));
    counts->fields +=
        HAS_ANY(line, "FB Memory Usage", "<fb_memory_usage>", "_FB_USED{", "\"memory.used\":");
    if (counts->lines++ < LINES_BEFORE_HEADING && !counts->rows && !counts->has_story &&
        !counts->fields && take_heading(layout, line, &counts->cells))
        return;
    // A table with a heading of its own is no headless log.
    counts->has_heading |= !counts->rows && counts->lines <= LINES_BEFORE_HEADING &&
                           is_heading(&counts->cells) && *cell_at(&counts->cells, 1);
    count_row(counts, layout, line);
}

struct smi_layout smi_layout_of(const struct stream *stream) {
    struct smi_layout layout = {0};
    AUTO_FREE struct head_counts *counts = zeroed_array(1, sizeof *counts);
    struct text_lines *lines = text_lines_of_head(stream);
    for (struct text_line line; !layout.form && lines && pasted_text_next(lines, &line);)
        count_line(counts, &layout, line.text);
    text_lines_close(lines);
    if (layout.form || counts->has_story)
        return layout;
    if (counts->fields)
        layout.form = FORM_FIELDS;
    else if (counts->table_sizes && (counts->table_lines + 2) * 10 >= counts->lines * 9)
        layout.form = FORM_TABLE;
    else if (!counts->has_heading && counts->rows * 2 > counts->lines &&
             (counts->rows + 4) * 10 >= counts->lines * 9)
        guess_columns(counts, &layout);
    return layout;
}
