#include "analyzer/engine/summary/causes.h"

#include "analyzer/base/containers.h"
#include "analyzer/engine/summary/summary.h"

#define ITEMS_SHOWN 2
#define ITEM_BYTES_SHOWN 120

// Words in the guards of torch.compile. The first that is found counts.
static const struct {
    const char *words;
    enum cause cause;
} GUARDS[] = {
    {"size mismatch", CAUSE_SHAPE},
    {"stride mismatch", CAUSE_SHAPE},
    {"rank mismatch", CAUSE_SHAPE},
    {"dtype mismatch", CAUSE_SHAPE},
    {".size()", CAUSE_SHAPE},
    {".stride()", CAUSE_SHAPE},
    {"len(", CAUSE_SHAPE},
    {"___check_obj_id", CAUSE_REBUILT},
    {"___check_type_id", CAUSE_REBUILT},
    {"got deallocated", CAUSE_REBUILT},
    {" == ", CAUSE_VALUE},
};

struct item {
    const char *text;
    int size;
};

static struct item take_item(const char **signature) {
    const char *end = strstr(*signature, SIGNATURE_SEPARATOR);
    struct item item = {*signature, (int)(end ? (size_t)(end - *signature) : strlen(*signature))};
    *signature += item.size + (end ? (int)strlen(SIGNATURE_SEPARATOR) : 0);
    return item;
}

// Moves both signatures on past their next difference. False if there is none.
static bool next_difference(const char *signatures[2], struct item items[2]) {
    while (*signatures[0] || *signatures[1]) {
        items[0] = take_item(&signatures[0]);
        items[1] = take_item(&signatures[1]);
        if (items[0].size != items[1].size ||
            memcmp(items[0].text, items[1].text, (size_t)items[0].size) != 0)
            return true;
    }
    return false;
}

static bool is_tensor(struct item item) {
    return item.size && item.text[item.size - 1] == ']';
}

static enum cause compare_signatures(const char *signatures[2]) {
    enum cause cause = *signatures[0] ? CAUSE_SAME : CAUSE_UNKNOWN;
    for (struct item items[2]; next_difference(signatures, items); cause = CAUSE_VALUE) {
        if (is_tensor(items[0]) || is_tensor(items[1]))
            return CAUSE_SHAPE;
        if (starts_with(items[1].text, OPAQUE_SIGNATURE))
            return CAUSE_ARGUMENTS;
    }
    return cause;
}

enum cause cause_of(const struct trace *trace, enum compile_engine engine, struct change change) {
    if (change.is_new_object)
        return CAUSE_REBUILT;
    if (change.new_signature && !*trace->strings[change.new_signature])
        return CAUSE_UNKNOWN;
    if (engine != ENGINE_TORCH)
        return compare_signatures((const char *[]){trace->strings[change.old_signature],
                                                   trace->strings[change.new_signature]});
    // The comment quotes a line of the source.
    const char *guard = trace->strings[change.reason];
    size_t size = (size_t)((strstr(guard, "  # ") ?: strchr(guard, '\0')) - guard);
    for (size_t i = 0; i < COUNT_OF(GUARDS); i++)
        if (memmem(guard, size, GUARDS[i].words, strlen(GUARDS[i].words)))
            return GUARDS[i].cause;
    // With no guard to fail, the cache was empty: it was reset, or the code is new.
    return change.reason ? CAUSE_UNKNOWN : CAUSE_SAME;
}

static const char *shown(struct item item, struct texts *texts) {
    return item.size ? text_format(texts, "%.*s", MIN(item.size, ITEM_BYTES_SHOWN), item.text)
                     : "nothing";
}

// A guard starts with its compile's id, as in "0/7: ", and may end with a long comment.
static const char *trimmed_reason(const char *reason, struct texts *texts) {
    size_t id_size = strspn(reason, "0123456789/");
    if (id_size && starts_with(reason + id_size, ": "))
        reason += id_size + 2;
    const char *comment = strstr(reason, "  # ");
    size_t size = comment ? (size_t)(comment - reason) : strlen(reason);
    while (size && reason[size - 1] == ' ')
        size--;
    return size ? text_format(texts, "%.*s", (int)size, reason) : NULL;
}

const char *change_text(const struct summary *run, struct change change, struct texts *texts) {
    if (change.reason)
        return trimmed_reason(shown_text(run, TEXT_GUARD, change.reason, texts), texts);
    const char *signatures[] = {shown_text(run, TEXT_ARGUMENTS, change.old_signature, texts),
                                shown_text(run, TEXT_ARGUMENTS, change.new_signature, texts)};
    if (starts_with(signatures[1], OPAQUE_SIGNATURE) ||
        starts_with(signatures[1], SOURCE_SIGNATURE))
        return NULL;
    const char *text = NULL;
    struct item items[2];
    for (int count = 0; count < ITEMS_SHOWN && next_difference(signatures, items); count++)
        text = text_format(texts, "%s%s%s became %s", text ?: "", text ? ", and " : "",
                           shown(items[0], texts), shown(items[1], texts));
    return text;
}
