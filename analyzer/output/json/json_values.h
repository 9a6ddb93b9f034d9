// The values that every JSON output is made of. What is unknown is null.
#pragma once

#include "analyzer/base/json.h"
#include "analyzer/report/report.h"

yajl_val text_value(const char *text);
yajl_val text_values(const char *const *texts); // of an stb_ds array
yajl_val number_value(int64_t number);
// A whole number; but a rate under a byte is not rounded down to none.
yajl_val rounded_value(double real);
yajl_val sizes_value(const struct shape *shape);
yajl_val place_value(const struct place *place);
yajl_val sites_value(const struct share *shares); // the first few
yajl_val report_value(const struct report *report);
// The same, with only the few layers that tell where the memory is.
yajl_val report_summary_value(const struct report *report);

struct member {
    const char *key;
    yajl_val value;
};

yajl_val object_of(const struct member *members);
#define OBJECT(...) object_of((const struct member[]){__VA_ARGS__, {0}})

yajl_val row_of(const yajl_val *values);
#define ROW(...) row_of((const yajl_val[]){__VA_ARGS__, NULL})

// An array with `value` for each `item` of an stb_ds array.
#define ARRAY_OF(item, items, value) \
    ({ \
        yajl_val item##_array = json_array(); \
        FOR_EACH (item, items) \
            json_append(item##_array, value); \
        item##_array; \
    })

// Writes it and lets go of it.
void write_json(yajl_val root, FILE *out);
