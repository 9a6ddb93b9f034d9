#include "analyzer/cli/simulate/environment.h"

#include <stdio.h>
#include <sys/stat.h>

#include "analyzer/base/containers.h"
#include "analyzer/cli/simulate/simulator.h"

// A value of NULL removes the variable. MLflow then writes to a local folder.
static const struct {
    const char *name;
    const char *value;
} TRACKER_SWITCHES[] = {
    {"WANDB_MODE", "disabled"}, {"COMET_MODE", "offline"},         {"COMET_START_ONLINE", "0"},
    {"NEPTUNE_MODE", "debug"},  {"CLEARML_OFFLINE_MODE", "1"},     {"SWANLAB_MODE", "disabled"},
    {"DVCLIVE_TEST", "1"},      {"MLFLOW_TRACKING_URI", NULL},     {"MLFLOW_RUN_ID", NULL},
    {"TRACKIO_SPACE_ID", NULL}, {"HF_HUB_DISABLE_TELEMETRY", "1"},
};

void environment_silence_trackers(void) {
    for (size_t i = 0; i < COUNT_OF(TRACKER_SWITCHES); i++)
        if (TRACKER_SWITCHES[i].value)
            setenv(TRACKER_SWITCHES[i].name, TRACKER_SWITCHES[i].value, true);
        else
            unsetenv(TRACKER_SWITCHES[i].name);
}

static void set_number(const char *name, uint64_t number) {
    char text[32];
    snprintf(text, sizeof text, "%llu", (unsigned long long)number);
    setenv(name, text, true);
}

void environment_set_rank(uint64_t rank, uint64_t ranks, size_t slot) {
    uint64_t in_node = MIN(ranks, CARDS_IN_A_NODE);
    set_number("RANK", rank);
    set_number("WORLD_SIZE", ranks);
    set_number("LOCAL_RANK", rank % in_node);
    set_number("LOCAL_WORLD_SIZE", in_node);
    setenv("MASTER_ADDR", "127.0.0.1", true);
    set_number("MASTER_PORT", 29500 + slot);
    setenv("TORCHELASTIC_RUN_ID", "none", true);
}

static const char *variable_or(const char *name, const char *parent, const char *child,
                               struct texts *texts) {
    const char *value = getenv(name);
    return value && *value ? value : text_format(texts, "%s/%s", parent, child);
}

static void create_with_parents(const char *path) {
    AUTO_FREE char *part = strdup(path);
    for (char *slash = part; slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(part, ACCESSPERMS);
    }
    mkdir(path, ACCESSPERMS);
}

static const char *user_cache(struct texts *texts) {
    return variable_or("XDG_CACHE_HOME", getenv("HOME") ?: "/dev/null", ".cache", texts);
}

const char *environment_set_compile_cache(struct texts *texts) {
    const char *folder = text_format(texts, "%s/vramtrace/compiled", user_cache(texts));
    create_with_parents(folder);
    if (chmod(folder, S_IRWXU) != 0)
        return NULL;
    setenv("SIMGPU_COMPILE_CACHE", folder, true);
    return folder;
}

// Not the cache of datasets, which can hold what a model has computed.
const char **environment_download_folders(struct texts *texts) {
    const char *cache = user_cache(texts);
    const char *hugging_face = variable_or("HF_HOME", cache, "huggingface", texts);
    const char **folders = NULL;
    arrput(folders, variable_or("HF_HUB_CACHE", hugging_face, "hub", texts));
    arrput(folders, text_format(texts, "%s/hub", variable_or("TORCH_HOME", cache, "torch", texts)));
    FOR_EACH (folder, folders)
        create_with_parents(*folder);
    return folders;
}
