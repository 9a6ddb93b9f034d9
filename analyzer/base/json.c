#include "analyzer/base/json.h"

#include <math.h>
#include <yajl/yajl_gen.h>
#include <yajl/yajl_parse.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/escape.h"

static yajl_val create(struct yajl_val_s value) {
    return memcpy(resize_memory(NULL, sizeof value), &value, sizeof value);
}

yajl_val json_null(void) {
    return create((struct yajl_val_s){.type = yajl_t_null});
}

yajl_val json_boolean(bool truth) {
    return create((struct yajl_val_s){.type = truth ? yajl_t_true : yajl_t_false});
}

yajl_val json_integer(int64_t number) {
    return create((struct yajl_val_s){
        yajl_t_number, .u.number = {number, (double)number, NULL,
                                    YAJL_NUMBER_INT_VALID | YAJL_NUMBER_DOUBLE_VALID}});
}

yajl_val json_real(double number) {
    return create((struct yajl_val_s){isfinite(number) ? yajl_t_number : yajl_t_null,
                                      .u.number = {0, number, NULL, YAJL_NUMBER_DOUBLE_VALID}});
}

yajl_val json_string(const char *text) {
    return create((struct yajl_val_s){yajl_t_string, .u.string = escape_invalid_utf8(text)});
}

yajl_val json_array(void) {
    return create((struct yajl_val_s){yajl_t_array, .u.array = {0}});
}

yajl_val json_object(void) {
    return create((struct yajl_val_s){yajl_t_object, .u.object = {0}});
}

// A list of pointers doubles whenever its length reaches a power of two.
static void *with_room(void *list, size_t length) {
    // To the next power of two, so that realloc seldom has anything to do.
    return resize_memory(list, (sizeof list * 2) << (63 - __builtin_clzll(length | 1)));
}

void json_append(yajl_val array, yajl_val item) {
    array->u.array.values = with_room(array->u.array.values, array->u.array.len);
    array->u.array.values[array->u.array.len++] = item;
}

void json_remove(yajl_val array, size_t index) {
    yajl_val *item = &array->u.array.values[index];
    yajl_tree_free(*item);
    memmove(item, item + 1, (--array->u.array.len - index) * sizeof(yajl_val));
}

static yajl_val *find_member(yajl_val object, const char *key) {
    for (size_t i = 0; YAJL_IS_OBJECT(object) && i < object->u.object.len; i++)
        if (strcmp(object->u.object.keys[i], key) == 0)
            return &object->u.object.values[i];
    return NULL;
}

void json_set(yajl_val object, const char *key, yajl_val value) {
    yajl_val *member = find_member(object, key);
    if (!member) {
        size_t length = object->u.object.len++;
        object->u.object.keys = with_room(object->u.object.keys, length);
        object->u.object.keys[length] = escape_invalid_utf8(key);
        object->u.object.values = with_room(object->u.object.values, length);
        *(member = &object->u.object.values[length]) = NULL;
    }
    yajl_tree_free(*member);
    *member = value;
}

void json_merge(yajl_val object, yajl_val more) {
    for (size_t i = 0; i < more->u.object.len; i++) {
        json_set(object, more->u.object.keys[i], more->u.object.values[i]);
        more->u.object.values[i] = NULL;
    }
    yajl_tree_free(more);
}

size_t json_length(yajl_val array) {
    return YAJL_IS_ARRAY(array) ? array->u.array.len : 0;
}

yajl_val json_item(yajl_val array, size_t index) {
    return index < json_length(array) ? array->u.array.values[index] : NULL;
}

yajl_val json_get(yajl_val object, const char *key) {
    yajl_val *member = find_member(object, key);
    return member ? *member : NULL;
}

static int go_deeper(void *depth) {
    return ++*(int *)depth <= MAX_JSON_DEPTH;
}

static int come_back(void *depth) {
    --*(int *)depth;
    return true;
}

// yajl_tree_parse has no limit of depth, and does not say where it stopped.
yajl_val json_parse(const char *text, size_t size, struct error *error) {
    static const yajl_callbacks CALLBACKS = {.yajl_start_map = go_deeper,
                                             .yajl_end_map = come_back,
                                             .yajl_start_array = go_deeper,
                                             .yajl_end_array = come_back};
    int depth = 0;
    yajl_handle parser = yajl_alloc(&CALLBACKS, NULL, &depth);
    yajl_status status = yajl_parse(parser, (const unsigned char *)text, size);
    size_t position = yajl_get_bytes_consumed(parser);
    if (status == yajl_status_client_canceled)
        fail(error, "nests more than %d deep", MAX_JSON_DEPTH);
    else if (status)
        fail(error, "is damaged at byte %zu: it is not JSON there", position);
    else if ((status = yajl_complete_parse(parser)))
        fail(error, "is damaged at byte %zu: it is cut short", size);
    yajl_free(parser);
    return status ? NULL : yajl_tree_parse(text, NULL, 0);
}

// A list or an object is only opened.
static void begin_value(yajl_gen generator, yajl_val value, int digits) {
    char text[40];
    if (YAJL_IS_STRING(value)) {
        yajl_gen_string(generator, (unsigned char *)value->u.string, strlen(value->u.string));
    } else if (YAJL_IS_INTEGER(value)) {
        yajl_gen_integer(generator, value->u.number.i);
    } else if (YAJL_IS_NUMBER(value)) {
        int size = snprintf(text, sizeof text, "%.*g", digits, value->u.number.d);
        char *end = stpcpy(text + size, strpbrk(text, ".e") ? "" : ".0");
        yajl_gen_number(generator, text, (size_t)(end - text));
    } else if (YAJL_IS_OBJECT(value)) {
        yajl_gen_map_open(generator);
    } else if (json_length(value)) {
        yajl_gen_array_open(generator);
    } else if (YAJL_IS_ARRAY(value)) {
        yajl_gen_number(generator, "[]", 2); // which YAJL would indent over three lines
    } else if (YAJL_IS_NULL(value)) {
        yajl_gen_null(generator);
    } else {
        yajl_gen_bool(generator, YAJL_IS_TRUE(value));
    }
}

struct open_value {
    yajl_val value;
    size_t written;
};

// Writes its key, if it has one. After the last it closes the container, and gives NULL.
static yajl_val next_member(yajl_gen generator, struct open_value *open) {
    size_t index = open->written++;
    if (YAJL_IS_OBJECT(open->value) && index < open->value->u.object.len) {
        const char *key = open->value->u.object.keys[index];
        yajl_gen_string(generator, (const unsigned char *)key, strlen(key));
        return open->value->u.object.values[index];
    }
    if (YAJL_IS_OBJECT(open->value))
        yajl_gen_map_close(generator);
    else if (index && index == json_length(open->value))
        yajl_gen_array_close(generator);
    return json_item(open->value, index);
}

static void generate(yajl_gen generator, yajl_val value, int digits) {
    struct open_value *open = NULL;
    while (value) {
        begin_value(generator, value, digits);
        arrput(open, ((struct open_value){value, 0}));
        while (arrlen(open) && !(value = next_member(generator, &arrlast(open))))
            (void)arrpop(open);
    }
    arrfree(open);
}

static void print_as_ascii(void *out, const char *text, size_t size) {
    for (const char *end = text + size; text < end;) {
        uint32_t point;
        text += decode_utf8(text, &point) ?: 1;
        if (point < 0x7f)
            putc_unlocked((int)point, out);
        else if (point <= 0xffff)
            fprintf(out, "\\u%04X", point);
        else
            fprintf(out, "\\u%04X\\u%04X", 0xd7c0 + (point >> 10), 0xdc00 + (point & 0x3ff));
    }
}

void json_write(yajl_val root, struct json_style style, FILE *out) {
    yajl_gen generator = yajl_gen_alloc(NULL);
    yajl_gen_config(generator, yajl_gen_print_callback, print_as_ascii, out);
    yajl_gen_config(generator, yajl_gen_beautify, style.is_indented);
    yajl_gen_config(generator, yajl_gen_indent_string, "  ");
    generate(generator, root, style.digits);
    yajl_gen_free(generator);
    yajl_tree_free(root);
}

int64_t json_integer_at(yajl_val object, const char *key) {
    yajl_val value = json_get(object, key);
    return YAJL_IS_INTEGER(value) ? YAJL_GET_INTEGER(value) : 0;
}
