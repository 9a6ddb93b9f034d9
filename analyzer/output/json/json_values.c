#include "analyzer/output/json/json_values.h"

#include "analyzer/base/containers.h"
#include "analyzer/base/escape.h"

#define MAX_SITES 20

json_t *text_value(const char *text) {
    if (!text || !*text)
        return json_null();
    AUTO_FREE char *valid = escape_invalid_utf8(text);
    return json_string(valid);
}

json_t *text_values(const char *const *texts) {
    return ARRAY_OF(text, texts, text_value(*text));
}

json_t *number_value(int64_t number) {
    return number == UNKNOWN ? json_null() : json_integer(number);
}

json_t *real_value(double real) {
    return isfinite(real) ? json_real(real) : json_null();
}

json_t *rounded_value(double real) {
    return fabs(real) < 0x1p62 && (fabs(real) >= 1 || real == 0) ? json_integer(llround(real))
                                                                 : real_value(real);
}

json_t *place_value(const struct place *place) {
    return OBJECT({"file", text_value(place->file)},
                  {"line", number_value(place->line ?: (int64_t)UNKNOWN)},
                  {"function", text_value(place->function)}, {"source", text_value(place->source)},
                  {"module", text_value(place->module)},
                  {"offset", number_value(place->offset ? (int64_t)place->offset : UNKNOWN)});
}

json_t *sites_value(const struct share *shares) {
    json_t *array = json_array();
    for (const struct share *share = shares; share < shares + MIN(arrlen(shares), MAX_SITES);
         share++) {
        json_t *site = place_value(&share->place);
        json_object_update_new(
            site, OBJECT({"caller", share->has_caller ? place_value(&share->caller) : json_null()},
                         {"borrowed", json_boolean(share->is_borrowed)},
                         {"bytes", number_value(share->bytes)},
                         {"bytes_per_step", rounded_value(share->rate.per_step)},
                         {"bytes_per_second", rounded_value(share->rate.per_second)}));
        json_array_append_new(array, site);
    }
    return array;
}

json_t *object_of(const struct member *members) {
    json_t *object = json_object();
    for (; members->key; members++)
        json_object_set_new(object, members->key, members->value);
    return object;
}

void write_json(json_t *root, FILE *out) {
    // ASCII, so that nothing from the trace can act on a terminal.
    json_dumpf(root, out, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
    fputc('\n', out);
    json_decref(root);
}
