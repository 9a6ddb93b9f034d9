#include "analyzer/input/smi/smi_cells.h"

#include <ctype.h>
#include <stdio.h>

#include "schema/basics.h"

static bool is_digit(char letter) {
    return isdigit((unsigned char)letter);
}

char delimiter_of(const char *line) {
    return strchr(line, ';')                    ? ';'
           : strchr(line, '\t')                 ? '\t'
           : *line == '#' && !strchr(line, ',') ? ' '
                                                : ',';
}

static char *trimmed(char *text, char *end) {
    while (end > text && strchr(" \"'", end[-1]))
        end--;
    *end = '\0';
    return text + strspn(text, " \"'");
}

static bool is_decimal_comma(const char *comma) {
    size_t digits = strspn(comma + 1, "0123456789");
    return is_digit(comma[-1]) && digits && digits <= 3 && strchr(" ,", comma[1 + digits]);
}

// nvidia-smi puts a space after each comma, so there a comma between digits is a decimal one.
void cells_split(struct cells *cells, const char *line, char delimiter) {
    snprintf(cells->text, sizeof cells->text, "%s", line + (*line == '#'));
    bool has_spaces = delimiter == ',' && strstr(cells->text, ", ");
    bool is_quoted = false;
    cells->count = 0;
    for (char *start = cells->text, *at = start; cells->count < MAX_CELLS; at++) {
        is_quoted ^= *at == '"';
        bool is_last = !*at;
        if (!is_last &&
            (*at != delimiter || is_quoted || (has_spaces && at > start && is_decimal_comma(at))))
            continue;
        const char *cell = trimmed(start, at);
        if (*cell || delimiter != ' ')
            cells->items[cells->count++] = cell;
        if (is_last)
            break;
        start = at + 1;
    }
}

const char *cell_at(const struct cells *cells, int column) {
    return column >= 0 && (size_t)column < cells->count ? cells->items[column] : "";
}

double unit_in(const char *text) {
    static const struct {
        const char *name;
        double bytes;
    } UNITS[] = {{"mib", MIB}, {"mb", MIB}, {"gib", GIB}, {"gb", GIB},
                 {"kib", KIB}, {"kb", KIB}, {"bytes", 1}};
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        const char *at = strcasestr(text, UNITS[i].name);
        if (at && !isalpha((unsigned char)at[strlen(UNITS[i].name)]))
            return UNITS[i].bytes;
    }
    return 0;
}

// Three digits after a mark are thousands, since no card is measured in thousandths of a MiB.
struct amount amount_of(const char *cell, double unit_bytes) {
    const char *unit = cell + strspn(cell, "0123456789.,' ");
    struct amount amount = {.unit_bytes = *unit ? unit_in(unit) : 0};
    amount.has_other_unit = *unit && !amount.unit_bytes;
    amount.is_number = is_digit(*cell) && !strpbrk(unit, "0123456789:");
    double scale = 1;
    for (const char *at = cell; at < unit && amount.is_number; at++) {
        if (is_digit(*at) && amount.has_fraction)
            amount.value += (*at - '0') * (scale /= 10);
        else if (is_digit(*at))
            amount.value = amount.value * 10 + (*at - '0');
        else if (*at == '.' || *at == ',')
            amount.has_fraction = strspn(at + 1, "0123456789") != 3 || at - cell > 3 ||
                                  (amount.unit_bytes ?: unit_bytes) > MIB;
    }
    return amount;
}
