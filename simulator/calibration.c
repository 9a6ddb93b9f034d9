#include "simulator/calibration.h"

#include <cuda.h>
#include <errno.h>
#include <stdio.h>

#include "schema/basics.h"

#define SPACES " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define LARGEST_NUMBER (1LL << 44)
#define LONGEST_LINE 1024

// Measured for the reader, or for a part that is not simulated.
static const char *const UNUSED_KEYS[] = {"source", "cublas_workspace_bytes", "nccl_bytes"};

static bool take_number(char **rest, long long least, long long *number) {
    char *word = strtok_r(NULL, SPACES, rest);
    char *end = NULL;
    *number = word ? strtoll(word, &end, 10) : 0;
    return word && !*end && *number >= least && *number <= LARGEST_NUMBER;
}

static bool take_attribute(struct calibration *calibration, char **rest) {
    long long index;
    long long value;
    if (!take_number(rest, 0, &index) || index >= CALIBRATION_ATTRIBUTES ||
        !take_number(rest, INT32_MIN, &value) || value > INT32_MAX)
        return false;
    calibration->has_attribute[index] = true;
    calibration->attributes[index] = (int)value;
    return true;
}

static bool take_value(struct calibration *calibration, int attribute, char **rest) {
    long long value;
    calibration->has_attribute[attribute] = take_number(rest, 0, &value) && value <= INT32_MAX;
    calibration->attributes[attribute] = (int)value;
    return calibration->has_attribute[attribute];
}

static bool take_words(char *text, size_t size, char **rest) {
    *text = '\0';
    for (const char *word; (word = strtok_r(NULL, SPACES, rest));) {
        size_t used = strlen(text);
        snprintf(text + used, size - used, "%s%s", used ? " " : "", word);
    }
    return *text;
}

static bool take_convolution(struct calibration *calibration, char **rest) {
    static const char *const PASSES[] = {"forward", "backward_filter", "backward_data"};
    const char *word = strtok_r(NULL, SPACES, rest) ?: "";
    enum convolution_pass pass = 0;
    while (pass < COUNT_OF(PASSES) && strcmp(word, PASSES[pass]) != 0)
        pass++;
    long long tensors;
    long long workspace;
    if (pass == COUNT_OF(PASSES) || calibration->convolution_count == CALIBRATION_CONVOLUTIONS ||
        !take_number(rest, 1, &tensors) || !take_number(rest, 0, &workspace))
        return false;
    calibration->convolutions[calibration->convolution_count++] =
        (struct convolution){pass, (uint64_t)tensors, (uint64_t)workspace};
    return true;
}

static uint64_t *size_named(struct calibration *calibration, const char *name) {
#define X(key, otherwise) \
    if (strcmp(name, #key) == 0) \
        return &calibration->key;
    CALIBRATED_SIZES(X)
#undef X
    return NULL;
}

static bool take_line(struct calibration *calibration, char *line) {
    line[strcspn(line, "#\r\n")] = '\0';
    char *rest;
    const char *key = strtok_r(line, SPACES, &rest);
    if (!key)
        return true;
    for (size_t i = 0; i < COUNT_OF(UNUSED_KEYS); i++)
        if (strcmp(key, UNUSED_KEYS[i]) == 0)
            return true;
    if (strcmp(key, "name") == 0)
        return take_words(calibration->name, sizeof calibration->name, &rest);
    if (strcmp(key, "alias") == 0)
        return take_words(calibration->alias, sizeof calibration->alias, &rest);
    uint64_t *size = size_named(calibration, key);
    long long number = 0;
    bool is_taken;
    if (strcmp(key, "attribute") == 0)
        is_taken = take_attribute(calibration, &rest);
    else if (strcmp(key, "convolution") == 0)
        is_taken = take_convolution(calibration, &rest);
    else if (strcmp(key, "multiprocessors") == 0)
        is_taken = take_value(calibration, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &rest);
    else if (strcmp(key, "compute_capability") == 0)
        is_taken = take_value(calibration, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &rest) &&
                   take_value(calibration, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &rest);
    else
        is_taken = size && take_number(&rest, 0, &number);
    if (size)
        *size = (uint64_t)number;
    return is_taken && !strtok_r(NULL, SPACES, &rest);
}

bool calibration_read(struct calibration *calibration, const char *path, char *cause, size_t size) {
    *calibration = (struct calibration) {
        .name = "Simulated GPU",
#define X(key, otherwise) .key = (otherwise),
        CALIBRATED_SIZES(X)
#undef X
    };
    FILE *file = path ? fopen(path, "re") : NULL;
    char line[LONGEST_LINE];
    int number = 0;
    bool is_read = true;
    while (file && is_read && fgets(line, sizeof line, file)) {
        bool has_mark = !number++ && starts_with(line, BYTE_ORDER_MARK);
        is_read = (strchr(line, '\n') || feof(file)) &&
                  take_line(calibration, line + (has_mark ? strlen(BYTE_ORDER_MARK) : 0));
    }
    if (!is_read)
        snprintf(cause, size,
                 "line %d of %s is not a calibration's key with its whole numbers, in UTF-8",
                 number, path);
    else if (path && (!file || ferror(file) || !number))
        snprintf(cause, size, "cannot read %s: %s", path,
                 file && !ferror(file) ? "it is empty" : strerror(errno));
    is_read = is_read && (!path || (file && !ferror(file) && number));
    if (file)
        fclose(file);
    return is_read;
}
