#include "analyzer/input/profile/trace_events.h"

#include <yajl/yajl_parse.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/json.h"
#include "analyzer/input/files/text_lines.h"

// The parser holds a whole value at once.
#define MAX_VALUE_BYTES (16 * MIB)

struct scan {
    void (*visit)(void *context, const struct trace_object *object);
    void *context;
    yajl_handle parser;
    struct trace_object object;
    enum trace_member member;
    int depth;
    int object_depth; // of the objects in the list that is open; 0 if that is none of ours
    bool is_in_args;
    bool follows_args;
    bool follows_list_key;
    bool has_events_ended;
    uint64_t bytes_in_value;
};

static bool is_key(const unsigned char *text, size_t size, const char *key) {
    return size == strlen(key) && memcmp(text, key, size) == 0;
}

static int on_text(void *context, const unsigned char *text, size_t size) {
    struct scan *scan = context;
    if (scan->member != MEMBER_LIMIT)
        *(char *)mempcpy(scan->object.members[scan->member], text,
                         MIN(size, MAX_MEMBER_BYTES - 1)) = '\0';
    scan->member = MEMBER_LIMIT;
    scan->bytes_in_value = 0;
    return true;
}

static int on_number(void *context, const char *text, size_t size) {
    return on_text(context, (const unsigned char *)text, size);
}

static enum trace_member member_named(const unsigned char *text, size_t size) {
#define X(NAME, key) \
    if (is_key(text, size, key)) \
        return MEMBER_##NAME;
    TRACE_MEMBERS(X)
#undef X
    return MEMBER_LIMIT;
}

static int on_key(void *context, const unsigned char *text, size_t size) {
    struct scan *scan = context;
    scan->member = MEMBER_LIMIT;
    scan->bytes_in_value = 0;
    if (scan->depth == 1) {
        scan->object.is_device = is_key(text, size, "deviceProperties");
        scan->follows_list_key = scan->object.is_device || is_key(text, size, "traceEvents");
    } else if (scan->depth == scan->object_depth) {
        scan->follows_args = is_key(text, size, "args");
        scan->member = member_named(text, size);
    } else if (scan->is_in_args && scan->depth == scan->object_depth + 1) {
        enum trace_member member = member_named(text, size);
        scan->member = member >= MEMBER_DEVICE ? member : MEMBER_LIMIT;
    }
    return true;
}

static int on_open(void *context) {
    struct scan *scan = context;
    scan->member = MEMBER_LIMIT;
    if (++scan->depth == scan->object_depth)
        for (size_t i = 0; i < MEMBER_LIMIT; i++)
            *scan->object.members[i] = '\0';
    if (scan->depth == scan->object_depth + 1)
        scan->is_in_args = scan->follows_args;
    return scan->depth <= MAX_JSON_DEPTH;
}

static int on_close(void *context) {
    struct scan *scan = context;
    if (scan->depth == scan->object_depth)
        scan->visit(scan->context, &scan->object);
    if (--scan->depth + 2 == scan->object_depth) {
        scan->has_events_ended |= !scan->object.is_device;
        scan->object_depth = 0;
    }
    return true;
}

// A trace may also be a bare list of events.
static int on_list(void *context) {
    struct scan *scan = context;
    if (!scan->depth || (scan->depth == 1 && scan->follows_list_key))
        scan->object_depth = scan->depth + 2;
    return on_open(context);
}

static void start_parser(struct scan *scan) {
    static const yajl_callbacks CALLBACKS = {.yajl_number = on_number,
                                             .yajl_string = on_text,
                                             .yajl_start_map = on_open,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_close,
                                             .yajl_start_array = on_list,
                                             .yajl_end_array = on_close};
    scan->parser = yajl_alloc(&CALLBACKS, NULL, scan);
    scan->depth = scan->object_depth = 0;
    scan->member = MEMBER_LIMIT;
    yajl_config(scan->parser, yajl_dont_validate_strings, 1);
    yajl_config(scan->parser, yajl_allow_trailing_garbage, 1);
}

static yajl_status feed(struct scan *scan, const char *text, size_t size) {
    scan->bytes_in_value += size;
    return yajl_parse(scan->parser, (const unsigned char *)text, size);
}

// The profiler does not escape every name. It starts each event on a line of its own.
static bool resumes_at(struct scan *scan, const char *line) {
    static const char START[] = "{\"traceEvents\":[";
    if (line[strspn(line, " \t")] != '{' || strspn(line, " \t") > 4)
        return false;
    start_parser(scan);
    feed(scan, START, strlen(START));
    return true;
}

static bool scan_lines(struct scan *scan, struct text_lines *lines, struct json_damage *damage,
                       struct error *error) {
    start_parser(scan);
    for (struct text_line line; text_lines_next(lines, &line);) {
        if (!scan->parser && !resumes_at(scan, line.text))
            continue;
        yajl_status status = feed(scan, line.text, line.size);
        if (status == yajl_status_client_canceled)
            return fail(error, "it nests more than %d deep", MAX_JSON_DEPTH);
        if (scan->bytes_in_value > MAX_VALUE_BYTES)
            return fail(error, "it has a value of over %llu MiB", MAX_VALUE_BYTES / MIB);
        if (status != yajl_status_ok) {
            damage->broken_objects++;
            yajl_free(scan->parser);
            scan->parser = NULL;
        }
    }
    damage->is_cut = !scan->has_events_ended;
    return true;
}

bool trace_events_scan(struct stream *stream,
                       void (*visit)(void *context, const struct trace_object *object),
                       void *context, struct json_damage *damage, struct error *error) {
    struct text_lines *lines = text_lines_open(stream, "it", error);
    AUTO_FREE struct scan *scan = zeroed_array(1, sizeof *scan);
    scan->visit = visit;
    scan->context = context;
    bool is_read = lines && scan_lines(scan, lines, damage, error);
    if (scan->parser)
        yajl_free(scan->parser);
    text_lines_close(lines);
    return is_read;
}
