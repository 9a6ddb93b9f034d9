#include "tracer/stacks/symbols.h"

#include <backtrace.h>
#include <dlfcn.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/basics.h"
#include "tracer/core/modules.h"

// Debug information is read into the job's memory and stays, so there are limits to it.
#define MAX_DEBUGGED_MODULES 32
#define MAX_DEBUGGED_FILE_BYTES (256 * MIB)

typedef int module_visitor(struct dl_phdr_info *info, size_t size, void *context);
int __real_dl_iterate_phdr(module_visitor *visit, void *context);

static _Thread_local const struct module *only_module;

// libbacktrace reads every module that dl_iterate_phdr lists, once. With PyTorch loaded that is
// gigabytes, and it would miss libraries loaded later. The linker sends its call here, so that
// each module of interest gets a state of its own.
int __wrap_dl_iterate_phdr(module_visitor *visit, void *context) {
    if (!only_module)
        return __real_dl_iterate_phdr(visit, context);
    struct dl_phdr_info info = {.dlpi_addr = only_module->bias,
                                .dlpi_name = only_module->path,
                                .dlpi_phdr = only_module->headers,
                                .dlpi_phnum = only_module->header_count};
    return visit(&info, sizeof info, context);
}

static const char *module_file(const struct module *module) {
    static char executable[PATH_MAX];
    if (!*executable && readlink("/proc/self/exe", executable, sizeof executable - 1) < 0)
        return module->path;
    return *module->path ? module->path : executable;
}

// Installed libraries seldom have lines, and their exported names are all that a report needs.
static bool may_be_users_code(const char *path) {
    static const char *const LIBRARY_FOLDERS[] = {"/site-packages/", "/dist-packages/"};
    static const char *const LIBRARY_NAMES[] = {"libc.so",   "libstdc++", "libpython", "libcudart",
                                                "libcublas", "libcudnn",  "libcufft",  "libcurand",
                                                "libnccl",   "libtorch",  "libc10"};
    for (size_t i = 0; i < COUNT_OF(LIBRARY_FOLDERS); i++)
        if (strstr(path, LIBRARY_FOLDERS[i]))
            return false;
    for (size_t i = 0; i < COUNT_OF(LIBRARY_NAMES); i++)
        if (starts_with(basename(path), LIBRARY_NAMES[i]))
            return false;
    struct stat status;
    return stat(path, &status) == 0 && (uint64_t)status.st_size <= MAX_DEBUGGED_FILE_BYTES;
}

static void ignore_error(void *context, const char *message, int cause) {
    (void)context, (void)message, (void)cause;
}

static struct backtrace_state *debug_state(const struct module *module) {
    static struct {
        uintptr_t start;
        char *path;
        struct backtrace_state *state;
    } known[MAX_DEBUGGED_MODULES];
    const char *path = module_file(module);
    size_t i = 0;
    for (; i < COUNT_OF(known) && known[i].path; i++)
        if (known[i].start == module->start && strcmp(known[i].path, path) == 0)
            return known[i].state;
    if (i == COUNT_OF(known) || !may_be_users_code(path) || !(known[i].path = strdup(path)))
        return NULL;
    known[i].start = module->start;
    return known[i].state = backtrace_create_state(known[i].path, false, ignore_error, NULL);
}

struct description {
    struct frame *frames;
    uint32_t count;
    const char *symbol;
};

// When there are too many, the last place goes to the outermost: the function that was called.
static int add_line(void *context, uintptr_t address, const char *file, int line,
                    const char *function) {
    (void)address;
    struct description *description = context;
    description->count -= description->count == SYMBOLS_MAX_INLINED;
    description->frames[description->count++] =
        (struct frame){.function = function, .file = file, .line = (uint32_t)line};
    return 0;
}

static void add_symbol(void *context, uintptr_t address, const char *name, uintptr_t start,
                       uintptr_t size) {
    (void)address, (void)start, (void)size;
    ((struct description *)context)->symbol = name;
}

uint32_t symbols_describe(uint64_t return_address, struct frame frames[SYMBOLS_MAX_INLINED]) {
    uintptr_t call = return_address - 1;
    struct module module;
    if (!module_at(call, &module) || module_holds(&module, (uintptr_t)symbols_describe) ||
        starts_with(basename(module.path), "libcupti") ||
        starts_with(basename(module.path), "libcuda.so"))
        return 0;

    struct description description = {.frames = frames};
    struct backtrace_state *state = debug_state(&module);
    if (state) {
        only_module = &module;
        backtrace_pcinfo(state, call, add_line, ignore_error, &description);
        backtrace_syminfo(state, call, add_symbol, ignore_error, &description);
        only_module = NULL;
    }
    Dl_info exported;
    if (!description.symbol && dladdr((void *)call, &exported))
        description.symbol = exported.dli_sname;
    if (!description.count)
        frames[description.count++] = (struct frame){0};
    for (struct frame *frame = frames; frame < frames + description.count; frame++) {
        frame->module = module_file(&module);
        frame->function = frame->function ?: description.symbol ?: "";
        frame->file = frame->file ?: "";
        frame->offset = frame->line ? 0 : call - module.bias;
    }
    return description.count;
}
