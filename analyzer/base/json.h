// Making, reading and writing YAJL's trees. A container owns what is put into it, and
// yajl_tree_free frees a tree.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <yajl/yajl_tree.h>

#include "schema/error.h"

#define MAX_JSON_DEPTH 64

yajl_val json_null(void);
yajl_val json_boolean(bool truth);
yajl_val json_integer(int64_t number);
yajl_val json_real(double number);      // null unless it is finite
yajl_val json_string(const char *text); // bytes that are not UTF-8 become \xNN
yajl_val json_array(void);
yajl_val json_object(void);

void json_append(yajl_val array, yajl_val item);
void json_remove(yajl_val array, size_t index);
void json_set(yajl_val object, const char *key, yajl_val value);
// Moves the members of `more` into `object`.
void json_merge(yajl_val object, yajl_val more);

// These take NULL, or a value of another type, as empty.
size_t json_length(yajl_val array);
yajl_val json_item(yajl_val array, size_t index);
yajl_val json_get(yajl_val object, const char *key);
int64_t json_integer_at(yajl_val object, const char *key);

// NULL on error, whose message goes on from a file's name.
yajl_val json_parse(const char *text, size_t size, struct error *error);

struct json_style {
    int digits; // of a real number
    bool is_indented;
};

#define JSON_EXACT ((struct json_style){.digits = 17})

// Writes a tree and frees it. All is ASCII, so that nothing from a trace can act on a terminal.
void json_write(yajl_val root, struct json_style style, FILE *out);
