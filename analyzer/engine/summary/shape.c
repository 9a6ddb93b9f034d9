#include "analyzer/engine/summary/shape.h"

#include <inttypes.h>

#include "schema/basics.h"

struct shape shape_in(const char *text) {
    struct shape shape = {0};
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (text[size] != '[' || size >= sizeof shape.dtype)
        return shape;
    memcpy(shape.dtype, text, size);
    for (const char *at = text + size; (*at == '[' || *at == ',') && at[1] != ']';) {
        if (shape.dimensions == MAX_SHAPE_DIMENSIONS)
            return (struct shape){0};
        char *end = NULL;
        shape.sizes[shape.dimensions++] = strtoll(at + 1, &end, 10);
        at = end;
    }
    return shape;
}

const char *shape_after(const char *text) {
    const char *space = strchr(text, ' ');
    return space ? space + 1 : NULL;
}

double shape_elements(const struct shape *shape) {
    double elements = *shape->dtype != '\0';
    for (size_t i = 0; i < shape->dimensions; i++)
        elements *= (double)shape->sizes[i];
    return elements;
}

const char *shape_text(const struct shape *shape, struct texts *texts) {
    if (!*shape->dtype)
        return NULL;
    const char *text = text_format(texts, "%s [", shape->dtype);
    for (size_t i = 0; i < shape->dimensions; i++)
        text = text_format(texts, "%s%s%" PRId64, text, i ? ", " : "", shape->sizes[i]);
    return text_format(texts, "%s]", text);
}
