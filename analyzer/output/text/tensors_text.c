#include "analyzer/output/text/tensors_text.h"

#include <inttypes.h>

#include "analyzer/base/containers.h"

#define GROUPS_SHOWN 6
#define LEAST_SHARE_SHOWN 0.02

const char *page_shape(struct page *page, const struct shape *shape) {
    if (!*shape->dtype)
        return NULL;
    const char *text = FORMAT("%s [", shape->dtype);
    for (size_t i = 0; i < shape->dimensions; i++)
        text = FORMAT("%s%s%" PRId64, text, i ? ", " : "", shape->sizes[i]);
    return FORMAT("%s]", text);
}

static const char *role_and_age(struct page *page, const struct tensor_group *group) {
    const char *role = group->part < PART_LIMIT ? PART_NAMES[group->part].label : "blocks";
    bool is_expected = group->part == PART_PARAMETERS || group->part == PART_OPTIMIZER_STATE ||
                       group->part == PART_WORKSPACES;
    if (!group->is_from_earlier_step || is_expected)
        return role;
    return group->since_step > 0
               ? FORMAT("%s, kept since step %s", role, as_count((uint64_t)group->since_step).text)
               : FORMAT("%s, from before the first step", role);
}

static void print_group(struct page *page, const struct tensor_group *group,
                        const char *holder_above) {
    const char *each =
        page_shape(page, &group->shape)
            ?: FORMAT("%s", BYTES((double)group->bytes / (double)MAX(group->count, 1)));
    page_row(page, BYTES(group->bytes),
             FORMAT("%s × %s   %s", as_count((uint64_t)group->count).text, each,
                    role_and_age(page, group)),
             false);
    // Of a model's own tensors, the line says only where it was loaded or updated.
    if (group->part == PART_PARAMETERS || group->part == PART_OPTIMIZER_STATE)
        return;
    if (group->library.line || place_is_known(group->place))
        page_row(
            page, "",
            FORMAT("  %s", page_place(page, group->library.line ? group->library : group->place)),
            false);
    if (group->holder && strcmp(group->holder, holder_above ?: "") != 0)
        page_row(page, "", FORMAT("  held by %s", group->holder), false);
}

void print_tensors(struct page *page, const struct report *report) {
    int64_t total = report->unlisted_tensor_bytes;
    bool has_shapes = false;
    FOR_EACH (group, report->tensors) {
        total += group->bytes;
        has_shapes |= *group->shape.dtype != '\0';
    }
    if (!has_shapes)
        return;
    fputc('\n', page->out);
    page_title(page, "", report->has_oom ? "What filled the card" : "What was alive at the peak");
    int64_t rest = total;
    FOR_EACH (group, report->tensors) {
        ptrdiff_t index = group - report->tensors;
        if (index == GROUPS_SHOWN ||
            (index && (double)group->bytes < LEAST_SHARE_SHOWN * (double)total))
            break;
        print_group(page, group, index ? group[-1].holder : NULL);
        rest -= group->bytes;
    }
    if (rest > 0)
        page_row(page, BYTES(rest), "in smaller groups", false);
}
