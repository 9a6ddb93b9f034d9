// The logs of nvidia-smi: its CSV, dmon, and its table printed again and again.
#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"
#include "analyzer/input/common/importers.h"
#include "analyzer/input/common/wall_clock.h"
#include "analyzer/input/log/log_prefix.h"
#include "analyzer/input/smi/smi_layout.h"

// With no index, rows that are this close in time are one query's cards.
#define SAME_QUERY_NS (40 * NS_PER_MS)
#define NO_CARD UINT64_MAX

struct reading {
    struct builder *builder;
    struct smi_layout layout;
    struct wall_clock clock;
    struct cells cells;
    struct card {
        char id[64];
        char name[64];
        uint64_t total_bytes;
        bool is_seen;
    } cards[TRACE_MAX_DEVICES];
    uint64_t card; // of the last row
    uint64_t samples;
    uint64_t blank_rows;
    size_t last_size; // of the last row's last cell
    bool is_in_cards; // the part of the table that lists them
    bool is_cut;
};

static bool recognizes(const struct stream *stream) {
    return smi_layout_of(stream).form != FORM_NONE;
}

static void add_sample(struct reading *reading, double used, double total) {
    if (reading->card >= TRACE_MAX_DEVICES || !(used >= 0 && used <= TRACE_MAX_BYTES)) {
        reading->blank_rows++;
        return;
    }
    struct card *card = &reading->cards[reading->card];
    card->is_seen = true;
    card->total_bytes = total > 0 && total <= TRACE_MAX_BYTES ? (uint64_t)total : card->total_bytes;
    reading->samples++;
    builder_event(reading->builder, &(struct event){.kind = EVENT_DEVICE_SAMPLE,
                                                    .time_ns = reading->clock.elapsed_ns,
                                                    .device = reading->card,
                                                    .bytes = (uint64_t)used});
}

static const char *cell(const struct reading *reading, enum smi_column column) {
    return cell_at(&reading->cells, reading->layout.columns[column]);
}

static double bytes_in(const struct reading *reading, enum smi_column column) {
    double unit = reading->layout.units[column];
    struct amount amount = amount_of(cell(reading, column), unit);
    return amount.is_number && !amount.has_other_unit ? amount.value * (amount.unit_bytes ?: unit)
                                                      : NAN;
}

static uint64_t card_with_id(struct reading *reading, const char *id) {
    if (*id && !id[strspn(id, "0123456789")] && strlen(id) <= 2)
        return strtoull(id, NULL, 10);
    for (uint64_t i = 0; i < TRACE_MAX_DEVICES; i++) {
        struct card *card = &reading->cards[i];
        if (!*card->id)
            snprintf(card->id, sizeof card->id, "%s", id);
        if (strncmp(card->id, id, sizeof card->id - 1) == 0)
            return i;
    }
    return NO_CARD;
}

static void read_row(struct reading *reading, struct text_line line) {
    const struct smi_layout *layout = &reading->layout;
    cells_split(&reading->cells, line.text, layout->delimiter);
    double total = bytes_in(reading, COLUMN_TOTAL);
    double used = layout->columns[COLUMN_USED] != NO_COLUMN
                      ? bytes_in(reading, COLUMN_USED)
                      : total - bytes_in(reading, COLUMN_FREE);
    // Headings and titles have no cell that begins with a digit.
    bool is_row = false;
    for (size_t i = 0; i < reading->cells.count; i++)
        is_row |= isdigit((unsigned char)*reading->cells.items[i]);
    if (*line.text == '#' || !is_row)
        return;
    // A last line with no end may have lost cells, or digits.
    size_t last_size = strlen(reading->cells.items[reading->cells.count - 1]);
    bool ends_in_size = layout->columns[COLUMN_USED] + 1 == (int)layout->cell_count ||
                        layout->columns[COLUMN_TOTAL] + 1 == (int)layout->cell_count;
    reading->is_cut = line.is_cut && (reading->cells.count < layout->cell_count ||
                                      (ends_in_size && last_size < reading->last_size));
    reading->last_size = last_size;
    if (reading->is_cut)
        return;
    if (reading->cells.count < layout->cell_count) {
        reading->blank_rows++;
        return;
    }
    char when[128];
    snprintf(when, sizeof when, "%s %s", cell(reading, COLUMN_DATE), cell(reading, COLUMN_TIME));
    uint64_t before_ns = reading->clock.elapsed_ns;
    bool had_started = reading->clock.has_started;
    wall_clock_set(&reading->clock, when);
    const char *fraction = strrchr(when, ':') ? strpbrk(strrchr(when, ':'), ".,") : NULL;
    if (layout->columns[COLUMN_CARD] != NO_COLUMN)
        reading->card = card_with_id(reading, cell(reading, COLUMN_CARD));
    else if (had_started && fraction && reading->clock.elapsed_ns - before_ns < SAME_QUERY_NS)
        reading->card++;
    else
        reading->card = 0;
    if (reading->card < TRACE_MAX_DEVICES)
        snprintf(reading->cards[reading->card].name, sizeof reading->cards->name, "%s",
                 cell(reading, COLUMN_NAME));
    add_sample(reading, used, total);
}

// "|   0  NVIDIA A100-SXM4-40GB    On  | 00000000:07:00.0 Off |", and on a later line
// "| N/A   30C    P0    50W / 400W |  1234MiB / 40960MiB |".
static void read_table_line(struct reading *reading, const char *line) {
    const char *first = line + strspn(line, "| ");
    const char *after = first + strspn(first, "0123456789");
    const char *sizes = strstr(line, "MiB /");
    if (*line != '|') {
        if (has_time_of_day(line))
            wall_clock_set(&reading->clock, line);
    } else if (strstr(line, "Memory-Usage") || strstr(line, "Processes") ||
               strstr(line, "MIG dev")) {
        reading->is_in_cards = strstr(line, "Memory-Usage") && strstr(line, "Fan");
    } else if (reading->is_in_cards && sizes) {
        const char *used = sizes;
        while (isdigit((unsigned char)used[-1]))
            used--;
        add_sample(reading, strtod(used, NULL) * MIB, strtod(sizes + strlen("MiB /"), NULL) * MIB);
    } else if (reading->is_in_cards && after > first && starts_with(after, "  ")) {
        reading->card = strtoull(first, NULL, 10);
        const char *name = after + strspn(after, " ");
        const char *end = strstr(name, "  ");
        if (reading->card < TRACE_MAX_DEVICES && end)
            snprintf(reading->cards[reading->card].name, sizeof reading->cards->name, "%.*s",
                     (int)(end - name), name);
    }
}

static void explain_limits(const struct reading *reading) {
    struct builder *builder = reading->builder;
    const struct smi_layout *layout = &reading->layout;
    builder_lack(builder, LACK_ALLOCATED | LACK_KERNELS | LACK_TEARDOWN |
                              (reading->clock.has_started ? 0 : LACK_CLOCK));
    if (reading->is_cut)
        builder_notice(builder, "The log is cut short, and its last line was left out");
    if (reading->blank_rows)
        builder_notice(builder, "%s row%s had no figure for memory, or too few cells",
                       as_count(reading->blank_rows).text, plural(reading->blank_rows));
    if (layout->is_guessed)
        builder_notice(builder, "With no heading, column %d is taken to be the memory in use",
                       layout->columns[COLUMN_USED] + 1);
    if (layout->form == FORM_COLUMNS && layout->columns[COLUMN_CARD] == NO_COLUMN &&
        reading->cards[1].is_seen)
        builder_notice(builder, "With no index, rows of one moment are taken to be the cards");
    builder_notice(builder,
                   "nvidia-smi sees only the card's use by all processes together, which "
                   "is given here as reserved. For what holds it, and from which line: " RECORD_IT);
}

static bool read_log(struct stream *stream, struct builder *builder, struct error *error) {
    AUTO_FREE struct reading *reading = zeroed_array(1, sizeof *reading);
    reading->builder = builder;
    reading->layout = smi_layout_of(stream);
    if (reading->layout.form == FORM_UNCLEAR)
        return fail(error, "%s looks like a log of nvidia-smi, but %s", builder->path,
                    reading->layout.unclarity.message);
    struct text_lines *lines = text_lines_open(stream, builder->path, error);
    if (!lines)
        return false;
    for (struct text_line line; text_lines_next(lines, &line);) {
        log_clean(line.text);
        if (reading->layout.form == FORM_TABLE)
            read_table_line(reading, line.text);
        else
            read_row(reading, line);
    }
    text_lines_close(lines);
    for (size_t id = 0; id < TRACE_MAX_DEVICES; id++)
        if (reading->cards[id].is_seen)
            builder_device(builder, id, reading->cards[id].name, reading->cards[id].total_bytes);
    explain_limits(reading);
    return reading->samples ||
           fail(error, "%s is a log of nvidia-smi, but no row of it has a figure for memory in use",
                builder->path);
}

const struct importer SMI_IMPORTER = {SOURCE_SMI, recognizes, read_log};
