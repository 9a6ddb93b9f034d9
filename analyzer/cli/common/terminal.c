#include "analyzer/cli/common/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "schema/basics.h"

#define USUAL_WIDTH 100

bool terminal_is_live(void) {
    return isatty(STDOUT_FILENO) && strcmp(getenv("TERM") ?: "", "dumb") != 0;
}

struct style terminal_style(void) {
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    size_t width = strtoul(getenv("COLUMNS") ?: "", NULL, 10) ?: size.ws_col ?: USUAL_WIDTH;
    return (struct style){.width = MIN(MAX(width, LEAST_WIDTH), GREATEST_WIDTH),
                          .has_colour = terminal_is_live() && !*(getenv("NO_COLOR") ?: "")};
}
