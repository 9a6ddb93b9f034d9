// The logs of nvidia-smi, gpustat and DCGM: how much of each card is in use, and by which process.
#include "analyzer/base/containers.h"
#include "analyzer/input/common/importers.h"
#include "analyzer/input/files/pasted_text.h"
#include "analyzer/input/smi/smi_forms.h"

static bool (*const READERS[])(struct smi_reading *reading,
                               struct text_line line) = {[FORM_COLUMNS] = smi_read_row,
                                                         [FORM_TABLE] = smi_read_table_line,
                                                         [FORM_FIELDS] = smi_read_field};

static bool recognizes(const struct stream *stream) {
    return smi_layout_of(stream).form != FORM_NONE;
}

static void explain_limits(const struct smi_reading *reading) {
    const struct smi_samples *samples = &reading->samples;
    struct builder *builder = samples->builder;
    const struct smi_layout *layout = &reading->layout;
    bool names_no_cards = layout->form == FORM_COLUMNS && layout->columns[COLUMN_CARD] == NO_COLUMN;
    builder_lack(builder, LACK_ALLOCATED | LACK_KERNELS | LACK_TEARDOWN |
                              (samples->clock.has_started ? 0 : LACK_CLOCK));
    if (reading->is_cut)
        builder_note_cut(builder, "The log is cut short, and its last sample was left out");
    if (layout->is_guessed)
        builder_notice(builder, "With no heading, column %d is taken to be the memory in use",
                       layout->columns[COLUMN_USED] + 1);
    if (names_no_cards && samples->cards[1].is_seen)
        builder_notice(builder, "With no index, rows of one moment are taken to be the cards");
    if (samples->adds_processes)
        builder_notice(builder, "The log lists only processes, so a card's use is their sum%s",
                       names_no_cards ? ". It names no card, so all count as GPU 0" : "");
    builder_notice(builder,
                   "This log has only %s, which is given here as reserved. For what holds it, and "
                   "from which line: " RECORD_IT,
                   samples->has_processes ? "each process's total"
                                          : "the card's use by all processes together");
}

static bool read_log(struct stream *stream, struct builder *builder, struct error *error) {
    AUTO_FREE struct smi_reading *reading = zeroed_array(1, sizeof *reading);
    const struct smi_layout *layout = &reading->layout;
    reading->layout = smi_layout_of(stream);
    if (layout->form == FORM_UNCLEAR)
        return fail(error, "%s looks like a log of nvidia-smi, but %s", builder->path,
                    layout->unclarity.message);
    reading->samples.builder = builder;
    reading->samples.adds_processes =
        layout->form == FORM_COLUMNS && layout->columns[COLUMN_PID] != NO_COLUMN;
    struct text_lines *lines = text_lines_open(stream, builder->path, error);
    if (!lines)
        return false;
    for (struct text_line line; pasted_text_next(lines, &line);)
        builder_count(builder, READERS[layout->form](reading, line), line.text);
    text_lines_close(lines);
    // Without one of its processes, the last sum would be too low.
    if (reading->is_cut && reading->samples.count)
        arrfree(reading->samples.query);
    samples_finish(&reading->samples);
    explain_limits(reading);
    return reading->samples.count ||
           fail(error, "%s is a log of nvidia-smi, but no row of it has a figure for memory in use",
                builder->path);
}

const struct importer SMI_IMPORTER = {SOURCE_SMI, recognizes, read_log};
