#include "simulator/driver/module.h"

#include <stb/stb_ds.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define LAZY_FUNCTION_BYTES (192 * KIB)

struct CUmod_st {
    struct cubin cubin;
    uint32_t id_on_device[SIM_MAX_DEVICES];
    CUfunction *functions;
    struct variable *variables;
};

static int64_t hidden_bytes(CUmodule module) {
    uint64_t unit = sim_settings()->card.module_bytes;
    uint64_t bytes = module->cubin.size;
    for (ptrdiff_t i = 0; i < arrlen(module->variables); i++)
        bytes += module->variables[i].bytes;
    return unit ? (int64_t)round_up(bytes, unit) : 0;
}

static void announce(CUpti_CallbackId what, CUmodule module, uint32_t id) {
    size_t size = module->cubin.size;
    char *copy = memcpy(sim_zeroed(size), module->cubin.bytes, size);
    if (!sim_has_quirk(QUIRK_NO_CUBINS))
        tool_notify(what, live_context(), NULL, &(CUpti_ModuleResourceData){id, size, copy});
    explicit_bzero(copy, size);
    free(copy);
}

CUresult module_ensure_loaded(CUmodule module) {
    static uint32_t next_id = 1;
    if (!live_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    uint32_t *id = &module->id_on_device[live_context()->device];
    if (*id)
        return CUDA_SUCCESS;
    CUresult result = sim_charge_hidden(SIM_MODULES, hidden_bytes(module));
    if (result == CUDA_SUCCESS)
        announce(CUPTI_CBID_RESOURCE_MODULE_LOADED, module, *id = next_id++);
    return result;
}

static CUresult unload(CUmodule module) {
    for (int device = 0; is_device(device); device++) {
        if (module->id_on_device[device]) {
            announce(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, module,
                     module->id_on_device[device]);
            sim_charge_hidden(SIM_MODULES, -hidden_bytes(module));
        }
    }
    for (ptrdiff_t i = 0; i < arrlen(module->functions); i++) {
        if (module->functions[i]->is_loaded)
            sim_charge_hidden(SIM_MODULES, -(int64_t)LAZY_FUNCTION_BYTES);
        arrfree(module->functions[i]->arguments);
        free(module->functions[i]);
    }
    for (ptrdiff_t i = 0; i < arrlen(module->variables); i++)
        if (module->variables[i].address)
            addresses_release(module->variables[i].address, module->variables[i].bytes + 1);
    arrfree(module->variables);
    arrfree(module->functions);
    free(module->cubin.bytes);
    free(module);
    return CUDA_SUCCESS;
}

// Plain malloc, since it hands a freed module's address straight back, and calloc does not.
static void *reuse(size_t size) {
    return malloc(size) ?: sim_zeroed(size);
}

struct cubin module_compile(const void *image) {
    struct cubin cubin = image ? image_to_cubin(image) : (struct cubin){0};
    if (cubin.was_ptx)
        tool_record((struct sim_activity){.kind = CUPTI_ACTIVITY_KIND_JIT});
    return cubin;
}

static CUresult open_library(CUmodule *module, const void *image) {
    struct cubin cubin = module_compile(image);
    if (!cubin.bytes)
        return CUDA_ERROR_INVALID_IMAGE;
    *module = reuse(sizeof **module);
    **module = (struct CUmod_st){.cubin = cubin, .variables = cubin_variables(cubin)};
    return CUDA_SUCCESS;
}

static CUresult load(CUmodule *module, const void *image) {
    CUresult result = open_library(module, image);
    if (result == CUDA_SUCCESS && (result = module_ensure_loaded(*module)) != CUDA_SUCCESS)
        unload(*module);
    return result;
}

static CUresult load_file(CUmodule *module, const char *path) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return CUDA_ERROR_FILE_NOT_FOUND;
    fseek(file, 0, SEEK_END);
    size_t size = (size_t)ftell(file);
    rewind(file);
    AUTO_FREE char *image = sim_zeroed(size + sizeof(uint32_t));
    bool is_whole = fread(image, 1, size, file) == size;
    fclose(file);
    return is_whole ? load(module, image) : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleLoad(CUmodule *module, const char *path) {
    return TRACED(cuModuleLoad, load_file(module, path), module, path);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    return TRACED(cuModuleLoadData, load(module, image), module, image);
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image) {
    return TRACED(cuModuleLoadFatBinary, load(module, image), module, image);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
    return TRACED(cuModuleLoadDataEx, load(module, image), module, image, count, options, values);
}

CUresult cuModuleUnload(CUmodule module) {
    return TRACED(cuModuleUnload, unload(module), module);
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count) {
    return TRACED(cuLibraryLoadData, open_library((CUmodule *)library, image), library, image,
                  jit_options, jit_values, jit_count, options, values, count);
}

CUresult cuLibraryUnload(CUlibrary library) {
    return TRACED(cuLibraryUnload, unload((CUmodule)library), library);
}

static const char *intern(const char *name) {
    static struct { char *key; } * names;
    if (!names)
        sh_new_arena(names);
    if (shgeti(names, name) < 0)
        shputs(names, (typeof(*names)){(char *)name});
    return shgetp(names, name)->key;
}

static CUresult find(CUfunction *function, CUmodule module, const char *name, bool as_kernel) {
    name = intern(name);
    for (ptrdiff_t i = 0; i < arrlen(module->functions); i++)
        if (module->functions[i]->name == name &&
            module->functions[i]->is_kernel_handle == as_kernel)
            return ANSWER(function, module->functions[i]);
    struct argument *arguments = NULL;
    if (!cubin_find_kernel(module->cubin, name, &arguments))
        return CUDA_ERROR_NOT_FOUND;
    *function = reuse(sizeof **function);
    **function = (struct CUfunc_st){as_kernel, false, module, name, arguments};
    arrput(module->functions, *function);
    return CUDA_SUCCESS;
}

// No callback says that this happens.
static CUresult load_function(CUfunction function) {
    if (function->is_loaded || !sim_has_quirk(QUIRK_LAZY_FUNCTIONS))
        return CUDA_SUCCESS;
    CUresult result = sim_charge_hidden(SIM_MODULES, LAZY_FUNCTION_BYTES);
    function->is_loaded = result == CUDA_SUCCESS;
    return result;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    return TRACED(cuModuleGetFunction,
                  find(function, module, name, false) ?: load_function(*function), function, module,
                  name);
}

static CUresult find_variable(CUdeviceptr *address, size_t *bytes, CUmodule module,
                              const char *name) {
    for (struct variable *each = module->variables;
         each && each < module->variables + arrlen(module->variables); each++) {
        if (strcmp(each->name, name) != 0)
            continue;
        each->address = each->address ?: addresses_reserve(each->bytes + 1);
        mprotect((void *)each->address, each->bytes, PROT_READ | PROT_WRITE);
        if (address)
            *address = each->address;
        if (bytes)
            *bytes = each->bytes;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *bytes, CUmodule module,
                              const char *name) {
    return UNTRACED(find_variable(address, bytes, module, name));
}

// It gives the functions without loading them.
static CUresult enumerate(CUfunction *functions, unsigned count, CUmodule module) {
    const char **names = cubin_kernel_names(module->cubin);
    CUresult result = count <= arrlenu(names) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    for (unsigned i = 0; i < count && result == CUDA_SUCCESS; i++)
        result = find(&functions[i], module, names[i], false);
    arrfree(names);
    return result;
}

CUresult cuModuleEnumerateFunctions(CUfunction *functions, unsigned count, CUmodule module) {
    return UNTRACED(enumerate(functions, count, module));
}

CUresult cuFuncLoad(CUfunction function) {
    return TRACED(cuFuncLoad, load_function(function), function);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    return UNTRACED(find((CUfunction *)kernel, (CUmodule)library, name, true));
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel handle) {
    CUfunction kernel = (CUfunction)handle;
    return TRACED(cuKernelGetFunction, module_ensure_loaded(kernel->module)
                        ?: find(function, kernel->module, kernel->name, false) ?: load_function(*function), function, handle);
}
