#include "analyzer/output/json/json_values.h"

#include "analyzer/base/containers.h"

#define MAX_SITES 20

yajl_val text_value(const char *text) {
    return text && *text ? json_string(text) : json_null();
}

yajl_val text_values(const char *const *texts) {
    return ARRAY_OF(text, texts, text_value(*text));
}

yajl_val number_value(int64_t number) {
    return number == UNKNOWN ? json_null() : json_integer(number);
}

yajl_val rounded_value(double real) {
    return fabs(real) < 0x1p62 && (fabs(real) >= 1 || real == 0) ? json_integer(llround(real))
                                                                 : json_real(real);
}

yajl_val place_value(const struct place *place) {
    return OBJECT({"file", text_value(place->file)},
                  {"line", number_value(place->line ?: (int64_t)UNKNOWN)},
                  {"function", text_value(place->function)}, {"source", text_value(place->source)},
                  {"module", text_value(place->module)},
                  {"offset", number_value(place->offset ? (int64_t)place->offset : UNKNOWN)});
}

yajl_val sites_value(const struct share *shares) {
    yajl_val array = json_array();
    for (const struct share *share = shares; share < shares + MIN(arrlen(shares), MAX_SITES);
         share++) {
        yajl_val site = place_value(&share->place);
        json_merge(site,
                   OBJECT({"caller", share->has_caller ? place_value(&share->caller) : json_null()},
                          {"borrowed", json_boolean(share->is_borrowed)},
                          {"bytes", number_value(share->bytes)},
                          {"bytes_per_step", rounded_value(share->rate.per_step)},
                          {"bytes_per_second", rounded_value(share->rate.per_second)}));
        yajl_val lines = json_array();
        for (const struct library_share *line = share->library;
             line < share->library + LIBRARY_LINES && line->place.line; line++) {
            json_append(lines, place_value(&line->place));
            json_set(json_item(lines, json_length(lines) - 1), "bytes", number_value(line->bytes));
        }
        json_set(site, "library_sites", lines);
        json_append(array, site);
    }
    return array;
}

yajl_val object_of(const struct member *members) {
    yajl_val object = json_object();
    for (; members->key; members++)
        json_set(object, members->key, members->value);
    return object;
}

yajl_val row_of(const yajl_val *values) {
    yajl_val array = json_array();
    for (; *values; values++)
        json_append(array, *values);
    return array;
}

void write_json(yajl_val root, FILE *out) {
    json_write(root, (struct json_style){.digits = 6, .is_indented = true}, out);
}

yajl_val sizes_value(const struct shape *shape) {
    if (!*shape->dtype)
        return json_null();
    yajl_val array = json_array();
    for (size_t i = 0; i < shape->dimensions; i++)
        json_append(array, json_integer(shape->sizes[i]));
    return array;
}
