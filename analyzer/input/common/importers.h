// The readers of other tools' recordings. Each knows its own by the first bytes, and gives the same
// events as the tracer.
#pragma once

#include "analyzer/input/common/builder.h"
#include "analyzer/input/files/stream.h"

struct importer {
    const char *source; // the value of RUN_SOURCE
    bool (*recognizes)(const struct stream *stream);
    bool (*read)(struct stream *stream, struct builder *builder, struct error *error);
};

extern const struct importer SNAPSHOT_IMPORTER;
extern const struct importer PROFILER_IMPORTER;
extern const struct importer TIMELINE_IMPORTER;
extern const struct importer NSIGHT_IMPORTER;
extern const struct importer NSIGHT_REPORT_IMPORTER; // which only says how to export it
extern const struct importer SMI_IMPORTER;

bool nsight_refuse_report(const char *path, struct error *error);

#define RECORD_IT "vramtrace run -- python train.py"
