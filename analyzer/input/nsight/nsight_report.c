// Nsight Systems' own report, whose format is not public.
#include "analyzer/input/common/importers.h"
#include "schema/basics.h"

static bool recognizes(const struct stream *stream) {
    size_t size;
    return starts_with(stream_head(stream, &size), "NVIDIA Tegra Profiler Report");
}

bool nsight_refuse_report(const char *path, struct error *error) {
    return fail(error,
                "%s is a report of Nsight Systems, which only nsys can read. Export it first: nsys "
                "export --type sqlite --output report.sqlite %s",
                path, path);
}

static bool refuse(struct stream *stream, struct builder *builder, struct error *error) {
    (void)stream;
    return nsight_refuse_report(builder->path, error);
}

const struct importer NSIGHT_REPORT_IMPORTER = {SOURCE_NSIGHT, recognizes, refuse};
