#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "analyzer/base/text.h"
#include "analyzer/input/smi/smi_forms.h"
#include "schema/basics.h"

static const char *cell(const struct smi_reading *reading, enum smi_column column) {
    return cell_at(&reading->cells, reading->layout.columns[column]);
}

static double bytes_in(const struct smi_reading *reading, enum smi_column column) {
    double unit = reading->layout.units[column];
    struct amount amount = amount_of(cell(reading, column), unit);
    return amount.is_number && !amount.has_other_unit ? amount.value * (amount.unit_bytes ?: unit)
                                                      : NAN;
}

// Headings and titles have no cell that begins with a digit.
static bool has_figures(const struct cells *cells) {
    for (size_t i = 0; i < cells->count; i++)
        if (isdigit((unsigned char)*cells->items[i]))
            return true;
    return false;
}

// A last line with no end may have lost cells; or digits, unless a unit follows them.
static bool is_cut_short(struct smi_reading *reading, struct text_line line) {
    const struct smi_layout *layout = &reading->layout;
    const char *last = reading->cells.items[reading->cells.count - 1];
    size_t last_size = strlen(last);
    bool ends_in_size = layout->columns[COLUMN_USED] + 1 == (int)layout->cell_count ||
                        layout->columns[COLUMN_TOTAL] + 1 == (int)layout->cell_count;
    reading->is_cut =
        line.is_cut && (reading->cells.count < layout->cell_count ||
                        (ends_in_size && !ends_with(last, "B") && last_size < reading->last_size));
    reading->last_size = last_size;
    return reading->is_cut;
}

// With no index, the rows of one query are its cards.
static void place_row(struct smi_reading *reading) {
    struct smi_samples *samples = &reading->samples;
    char when[128];
    snprintf(when, sizeof when, "%s %s", cell(reading, COLUMN_DATE), cell(reading, COLUMN_TIME));
    struct wall_clock before = samples->clock;
    wall_clock_set(&samples->clock, when);
    if (reading->layout.columns[COLUMN_CARD] != NO_COLUMN)
        samples_choose_card(samples, cell(reading, COLUMN_CARD));
    else if (before.has_started && samples->clock.has_fractions && !samples->adds_processes &&
             samples->clock.elapsed_ns - before.elapsed_ns < SAME_QUERY_NS)
        samples->card++;
    else
        samples->card = 0;
    samples_name_card(samples, cell(reading, COLUMN_NAME), strlen(cell(reading, COLUMN_NAME)));
}

bool smi_read_row(struct smi_reading *reading, struct text_line line) {
    const struct smi_layout *layout = &reading->layout;
    struct smi_samples *samples = &reading->samples;
    const char *text = line.text + strspn(line.text, " ");
    bool is_dcgms = layout->delimiter == ' ' && starts_with(text, "GPU ");
    cells_split(&reading->cells, is_dcgms ? text + strlen("GPU ") : line.text, layout->delimiter);
    if (*line.text == '#' || !has_figures(&reading->cells))
        return !samples->count || *line.text == '#' || starts_with(text, "ID") ||
               !text[strspn(text, " \t,;\"")] || reading->cells.count == layout->cell_count;
    if (is_cut_short(reading, line))
        return true;
    if (reading->cells.count < layout->cell_count || starts_with(text, "GPU-I ") ||
        starts_with(text, "GPU-CI "))
        return false;
    place_row(reading);
    double total = bytes_in(reading, COLUMN_TOTAL);
    double used = layout->columns[COLUMN_USED] != NO_COLUMN
                      ? bytes_in(reading, COLUMN_USED)
                      : total - bytes_in(reading, COLUMN_FREE);
    samples_set_total(samples, total);
    if (!samples->adds_processes)
        return samples_add_card(samples, used);
    if (strcmp(cell(reading, COLUMN_PID), "-") == 0)
        return samples_add_process(samples, 0, "", 0);
    struct amount pid = amount_of(cell(reading, COLUMN_PID), 1);
    return pid.is_number && pid.value <= UINT32_MAX &&
           samples_add_process(samples, (uint64_t)pid.value, cell(reading, COLUMN_COMMAND), used);
}
