#include "analyzer/base/containers.h"
#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/common/analysis.h"
#include "analyzer/cli/common/new_file.h"
#include "analyzer/cli/common/reports.h"
#include "analyzer/cli/common/terminal.h"
#include "analyzer/output/render.h"

struct options {
    struct view view;
    struct style style;
    const char *html_path;
    const char *svg_path;
    bool is_svg;
};

static bool take_option(int option, struct options *options, struct error *error) {
    uint64_t width;
    switch (option) {
    case 'f':
        return take_duration("--from", &options->view.from_ns, error);
    case 't':
        return take_duration("--to", &options->view.to_ns, error) &&
               (options->view.to_ns || fail(error, "--to must be later than the start"));
    case 'd':
        return take_count("--device", &options->view.device, error);
    case 'w':
        return take_count("--width", &width, error) &&
               (((options->style.width = width) >= LEAST_WIDTH && width <= GREATEST_WIDTH) ||
                fail(error, "--width needs %d to %d columns", LEAST_WIDTH, GREATEST_WIDTH));
    case 'a':
        options->style.has_colour = false;
        return options->style.is_ascii = true;
    case 's':
        options->svg_path = optarg;
        return options->is_svg = true;
    case 'H':
        return (options->html_path = optarg);
    default:
        return false;
    }
}

static bool draw(const struct summary *run, const struct report *report, struct options options,
                 struct error *error) {
    if (options.html_path && !write_page(options.html_path, run, report, options.view, NULL, error))
        return false;
    if (options.html_path && !options.is_svg)
        return true;
    struct timeline timeline;
    FILE *file = timeline_make(&timeline, run, report, options.view, error)
                     ? new_file_replace(options.svg_path, ".svg", error)
                     : NULL;
    if (file && options.is_svg)
        render_timeline_svg(report, &timeline, file);
    else if (file)
        render_timeline_text(report, &timeline, options.style, file);
    timeline_deinit(&timeline);
    return file && new_file_close(file, options.svg_path, true, error);
}

static bool draw_input(const struct arguments *arguments, struct options options,
                       struct error *error) {
    if (arrlen(arguments->paths) > 1 || (!arguments->paths && !arguments->logs))
        return fail(error, "name one trace: analyzer timeline trace.db");
    struct input input = {arguments->paths ? *arguments->paths : NULL, arguments->logs};
    struct analysis analysis;
    options.view.columns = options.is_svg ? SVG_COLUMNS : options.style.width - TIMELINE_MARGIN;
    struct summary_contents contents = {.view = options.html_path ? page_view(options.view)
                                                                  : options.view};
    bool is_done = analysis_make(&analysis, input, contents, error) &&
                   draw(analysis.recording.summary, &analysis.report, options, error);
    analysis_deinit(&analysis);
    return is_done;
}

static int run_timeline(int argc, char **argv, struct error *error) {
    struct options options = {.view.device = ALL_DEVICES, .style = terminal_style()};
    for (int option; (option = option_next(&COMMAND_TIMELINE, argc, argv, error)) != OPTIONS_END;)
        if (!take_option(option, &options, error))
            return EXIT_UNUSABLE;
    struct arguments arguments;
    bool is_done =
        arguments_read(&arguments, argv + optind, error) && draw_input(&arguments, options, error);
    arguments_deinit(&arguments);
    return is_done ? EXIT_DONE : EXIT_UNUSABLE;
}

const struct command COMMAND_TIMELINE = {
    .name = "timeline",
    .purpose = "draw a run's memory over time, in the terminal, as SVG or as a page",
    .usages = LINES("[OPTION]... INPUT [LOG]..."),
    .about = LINES("Each column shows its highest moment, so no peak is hidden. There is no colour "
                   "in a pipe, or under NO_COLOR."),
    .options = OPTIONS(
        {.name = "from", .key = 'f', .value = "TIME", .help = "start here, such as 2.5s or 10min"},
        {.name = "to", .key = 't', .value = "TIME", .help = "end here"},
        {.name = "device", .key = 'd', .value = "N", .help = "draw only this GPU"},
        {.name = "width", .key = 'w', .value = "COLUMNS", .help = "in place of the terminal's"},
        {.name = "ascii", .key = 'a', .help = "use only ASCII"},
        {.name = "svg",
         .key = 's',
         .value = "FILE",
         .help = "draw a picture, on standard output or in that file",
         .ending = ".svg"},
        {.name = "html",
         .key = 'H',
         .value = "FILE",
         .help = "write the page of analyzer report --html"}),
    .examples = LINES("timeline trace.db", "timeline --to 10min --device 0 --ascii trace.db",
                      "timeline --svg timeline.svg trace.db"),
    .run = run_timeline,
};
