// The values that every JSON output is made of. What is unknown is null.
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analyzer/report/report.h"

json_t *text_value(const char *text);
json_t *text_values(const char *const *texts); // of an stb_ds array
json_t *number_value(int64_t number);
json_t *real_value(double real);
// A whole number; but a rate under a byte is not rounded down to none.
json_t *rounded_value(double real);
json_t *place_value(const struct place *place);
json_t *sites_value(const struct share *shares); // the first few
json_t *report_value(const struct report *report);
// The same, with only the few layers that tell where the memory is.
json_t *report_summary_value(const struct report *report);

struct member {
    const char *key;
    json_t *value;
};

json_t *object_of(const struct member *members);
#define OBJECT(...) object_of((const struct member[]){__VA_ARGS__, {0}})

// An array with `value` for each `item` of an stb_ds array.
#define ARRAY_OF(item, items, value) \
    ({ \
        json_t *item##_array = json_array(); \
        FOR_EACH (item, items) \
            json_array_append_new(item##_array, value); \
        item##_array; \
    })

// Writes it and lets go of it.
void write_json(json_t *root, FILE *out);
