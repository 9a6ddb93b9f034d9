#include "analyzer/cli/commands/manual.h"

#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/common/program_name.h"
#include "analyzer/output/paragraphs.h"
#include "schema/basics.h"

#define PURPOSE "say why a GPU job's memory grows or runs out"
#define EACH_IN(item, list) for (typeof(&*(list)) item = (list); item && *item; item++)
#define EACH_OPTION(item, command) \
    for (const struct command_option *item = (command)->options; item->name; item++)

extern const char COMPLETION_BASH[];

static const char *option_heading(struct page *page, const struct command_option *option) {
    const char *letter = option->has_letter ? FORMAT("-%c, ", option->key) : "";
    const char *value = option->ending  ? FORMAT(" [%s%s]", option->value, option->ending)
                        : option->value ? FORMAT(" %s", option->value)
                                        : "";
    return FORMAT("%s--%s%s", letter, option->name, value);
}

void manual_print_commands(FILE *out) {
    fprintf(out, "usage: %s COMMAND [ARGUMENT]...\n\n", program_name());
    EACH_IN (command, COMMANDS)
        fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->purpose);
    fprintf(out, "\nexample: %s %s\n%s COMMAND --help says more.\n", program_name(),
            *COMMAND_RUN.examples, program_name());
}

static void print_help(struct page *page, const char *heading, const char *text) {
    AUTO_FREE char *named = with_program_name(text);
    page_print(page, heading, named, *text != ' ');
}

void manual_print_command(const struct command *command, FILE *out) {
    struct page *page = &(struct page){.out = out};
    EACH_IN (usage, command->usages)
        fprintf(out, "%s %s %s %s\n", usage == command->usages ? "usage:" : "      ",
                program_name(), command->name, *usage);
    fputc('\n', out);
    EACH_IN (paragraph, command->about)
        print_help(page, "", *paragraph);
    fputc('\n', out);
    EACH_OPTION (option, command)
        print_help(page, FORMAT("  %-22s ", option_heading(page, option)), option->help);
    fputc('\n', out);
    EACH_IN (example, command->examples)
        fprintf(out, "%s %s %s\n", example == command->examples ? "example:" : "        ",
                program_name(), *example);
    texts_deinit(&page->texts);
}

// After a request that is ours, a line of text in which nothing means anything to roff.
static void put_roff(const char *request, const char *text, FILE *out) {
    fprintf(out, "%s\\&", request);
    for (; *text; text++) {
        if (*text == '\\' || *text == '\'' || *text == '-')
            fputs(*text == '-' ? "\\-" : *text == '\'' ? "\\(aq" : "\\e", out);
        else
            fputc(*text, out);
    }
    fputc('\n', out);
}

static void put_man_section(struct page *page, const struct command *command) {
    FILE *out = page->out;
    fprintf(out, ".SS %s\n", command->name);
    EACH_IN (usage, command->usages)
        put_roff(".br\n.B ", FORMAT("vramtrace %s %s", command->name, *usage), out);
    EACH_IN (paragraph, command->about)
        put_roff(**paragraph == ' ' ? ".br\n" : ".PP\n", *paragraph, out);
    EACH_OPTION (option, command) {
        put_roff(".TP\n.B ", option_heading(page, option), out);
        put_roff("", option->help, out);
    }
    fputs(".PP\n.EX\n", out);
    EACH_IN (example, command->examples)
        put_roff("", FORMAT("vramtrace %s", *example), out);
    fputs(".EE\n", out);
}

void manual_print_man_page(FILE *out) {
    struct page *page = &(struct page){.out = out};
    fputs(".TH VRAMTRACE 1 \"\" \"vramtrace " VRAMTRACE_VERSION "\"\n"
          ".SH NAME\nvramtrace, analyzer \\- " PURPOSE "\n"
          ".SH SYNOPSIS\n.B vramtrace\nCOMMAND [ARGUMENT]...\n.SH COMMANDS\n",
          out);
    EACH_IN (command, COMMANDS)
        put_man_section(page, *command);
    fputs(".SH EXIT STATUS\n0 when done; 1 if check found a fault; 2 for wrong usage or "
          "an input that cannot be read. For run, the job's own.\n",
          out);
    texts_deinit(&page->texts);
}

void manual_print_completion(FILE *out) {
    fputs("_vramtrace_words() {\n    case $1 in\n", out);
    EACH_IN (command, COMMANDS) {
        fprintf(out, "    %s) echo --help", (*command)->name);
        EACH_OPTION (option, *command)
            fprintf(out, " --%s", option->name);
        fputs(" ;;\n", out);
    }
    fputs("    '') echo", out);
    EACH_IN (command, COMMANDS)
        fprintf(out, " %s", (*command)->name);
    fprintf(out, " ;;\n    esac\n}\n%s", COMPLETION_BASH);
}
