#include "tracer/session/run_info.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "schema/clock.h"
#include "schema/file_names.h"
#include "schema/tables.h"
#include "tracer/core/recorder.h"

static void record_command(void) {
    char command[PATH_MAX];
    int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    ssize_t size = read(file, command, sizeof command);
    close(file);
    if (size <= 0)
        return;
    command[size - 1] = '\0';
    // As a shell would take it. A quote becomes four characters, and an empty word three.
    static char quoted[4 * PATH_MAX];
    char *end = quoted;
    for (const char *word = command; word < command + size; word += strlen(word) + 1) {
        const char *quote = !*word || strpbrk(word, " \t\n\"'\\$`*?[]{}()<>|&;#~!") ? "'" : "";
        end = stpcpy(stpcpy(end, word == command ? "" : " "), quote);
        for (const char *at = word; *at; at++)
            end = *at == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, at, 1);
        end = stpcpy(end, quote);
    }
    record_run_value(RUN_COMMAND, quoted);
}

void run_info_record(void) {
    char text[PATH_MAX] = "";
    if (gethostname(text, sizeof text - 1) == 0)
        record_run_value(RUN_HOST, text);
    if (getcwd(text, sizeof text))
        record_run_value(RUN_DIRECTORY, text);
    record_command();
    if (launcher_rank())
        record_run_value(RUN_RANK, launcher_rank());
    record_run_number(RUN_PID, (uint64_t)getpid());
    record_run_number(RUN_STARTED_UNIX_NS, clock_read(CLOCK_REALTIME) - recorder_time(clock_now()));
    struct tm local;
    if (localtime_r(&(time_t){time(NULL)}, &local)) {
        snprintf(text, sizeof text, "%ld", local.tm_gmtoff);
        record_run_value(RUN_UTC_OFFSET, text);
    }
    // Only the simulated driver has this symbol.
    if (dlsym(RTLD_DEFAULT, "sim_settings"))
        record_run_value(RUN_SIMULATED, "1");
}
