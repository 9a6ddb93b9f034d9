#include "analyzer/output/text/tensors_text.h"

#include "analyzer/base/containers.h"

#define GROUPS_SHOWN 6
#define CARDS_SHOWN 8
#define LEAST_SHARE_SHOWN 0.02

static const char *role_and_age(struct page *page, const struct tensor_group *group) {
    if (group->purpose)
        return group->purpose;
    const char *role = group->copy_of ? FORMAT("copies of the weights of %s", group->copy_of)
                       : group->part < PART_LIMIT ? PART_NAMES[group->part].label
                                                  : "blocks";
    bool is_expected = group->part == PART_PARAMETERS || group->part == PART_OPTIMIZER_STATE ||
                       group->part == PART_WORKSPACES;
    if (group->operator_name && !group->copy_of)
        role = FORMAT("%s, made by %s", role, group->operator_name);
    if (is_expected || group->age >= AGE_LIMIT || !AGE_NAMES[group->age].label)
        return role;
    return group->age == AGE_EARLIER_STEP && group->since_step > 0
               ? FORMAT("%s, kept since step %s", role, as_count((uint64_t)group->since_step).text)
               : FORMAT("%s, %s", role, AGE_NAMES[group->age].label);
}

static void print_group(struct page *page, const struct tensor_group *group,
                        const char *holder_above) {
    page_row(page, BYTES(group->bytes),
             FORMAT("%s   %s", tensor_group_text(group, &page->texts), role_and_age(page, group)),
             false);
    // Of a model's own tensors, the line says only where it was loaded or updated.
    if (group->part == PART_PARAMETERS || group->part == PART_OPTIMIZER_STATE) {
        if (group->holder && strstr(group->holder, "autograd graph"))
            page_row(page, "", FORMAT("  held by %s", group->holder), false);
        return;
    }
    if (group->library.line || place_is_known(group->place))
        page_row(
            page, "",
            FORMAT("  %s", page_place(page, group->library.line ? group->library : group->place)),
            false);
    if (group->holder && strcmp(group->holder, holder_above ?: "") != 0)
        page_row(page, "", FORMAT("  held by %s", group->holder), false);
}

void print_job(struct page *page, const struct job_facts *job) {
    if (!job->lines)
        return;
    fputc('\n', page->out);
    if (job->conflict)
        page_print(page, "The job  ", FORMAT("%s.", job->conflict), true);
    FOR_EACH (line, job->lines)
        page_print(page, line == job->lines && !job->conflict ? "The job  " : "         ", *line,
                   true);
}

void print_idle_pools(struct page *page, const struct report *report) {
    if (report->idle_pools) {
        fputc('\n', page->out);
        page_title(page, "",
                   report->has_oom ? "Reserved, but idle" : "Reserved, but idle at the end");
    }
    FOR_EACH (pool, report->idle_pools)
        page_row(page, BYTES(pool->bytes),
                 FORMAT("of the %s in %s%s", BYTES(pool->reserved), pool->name,
                        arrlen(report->devices) > 1 ? FORMAT(", on GPU %u", pool->device) : ""),
                 true);
}

// At its failure, or else at its own peak.
static const struct ledger *fullest_moment(const struct report *report, uint32_t device) {
    return report_ledger(report, device, "failure") ?: report_ledger(report, device, "peak");
}

void print_cards(struct page *page, const struct report *report) {
    const struct ledger **ledgers = NULL;
    FOR_EACH (device, report->devices) {
        const struct ledger *ledger = fullest_moment(report, device->id);
        if (ledger && ledger->has_parts && ledger->lines[LINE_POOL_IN_USE] > 0 &&
            arrlen(ledgers) < CARDS_SHOWN)
            arrput(ledgers, ledger);
    }
    for (int row = -1; arrlen(ledgers) > 1 && row <= PART_LIMIT; row++) {
        const char *text =
            FORMAT("%-22s", row < 0            ? "Each card, at its most"
                            : row < PART_LIMIT ? FORMAT("   %s", PART_NAMES[row].label)
                                               : "   in all");
        double most = row < 0;
        FOR_EACH (each, ledgers) {
            double bytes = row < 0            ? 0
                           : row < PART_LIMIT ? (*each)->parts[row]
                                              : (*each)->lines[LINE_POOL_IN_USE];
            most = fmax(most, bytes);
            text = FORMAT("%s%s", text,
                          row < 0 ? FORMAT("%12s", FORMAT("GPU %u", (*each)->device))
                                  : page_cell(page, bytes));
        }
        if (most > 0)
            page_print(page, row < 0 ? "\n" : "", text, false);
    }
    arrfree(ledgers);
}

void print_tensors(struct page *page, const struct report *report) {
    int64_t total = report->unlisted_tensor_bytes;
    bool has_shapes = false;
    FOR_EACH (group, report->tensors) {
        total += group->bytes;
        has_shapes |= *group->shape.dtype != '\0';
    }
    if (!has_shapes &&
        !(report->has_oom && report->tensors && report->findings && !report->findings->is_growth))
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
