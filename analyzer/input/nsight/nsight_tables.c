#include "analyzer/input/nsight/nsight_tables.h"

#include "analyzer/base/containers.h"

struct nsight_string {
    uint64_t key;
    char *value;
};

struct nsight_chain {
    uint64_t key;
    uint32_t value;
};

void nsight_deinit(struct nsight *nsight) {
    for (ptrdiff_t i = 0; i < hmlen(nsight->strings); i++)
        free(nsight->strings[i].value);
    hmfree(nsight->strings);
    hmfree(nsight->chains);
    hmfree(nsight->calls);
    foreign_close(&nsight->database);
}

void nsight_load_strings(struct nsight *nsight) {
    FOR_EACH_ROW (row, &nsight->database, "SELECT id, value FROM StringIds") {
        uint64_t id = row_number(row, 0);
        if (hmgeti(nsight->strings, id) < 0)
            hmput(nsight->strings, id, strndup(row_text(row, 1), MAX_IMPORTED_TEXT));
    }
}

const char *nsight_string(struct nsight *nsight, uint64_t id) {
    return hmget(nsight->strings, id) ?: "";
}

static char *without_parameters(const char *symbol) {
    const char *close = strrchr(symbol, ')');
    int depth = 0;
    for (const char *at = close; at && at > symbol && !strchr(close, ':'); at--)
        if (!(depth += (*at == ')') - (*at == '(')))
            return strndup(symbol, (size_t)(at - symbol));
    return strdup(symbol);
}

void nsight_load_chains(struct nsight *nsight) {
    if (!foreign_has(&nsight->database, "CUDA_CALLCHAINS", "stackDepth"))
        return;
    FOR_EACH_ROW (row, &nsight->database,
                  "SELECT id, module, symbol FROM CUDA_CALLCHAINS ORDER BY id, stackDepth DESC") {
        uint64_t id = row_number(row, 0);
        AUTO_FREE char *symbol = without_parameters(nsight_string(nsight, row_number(row, 2)));
        // A symbol that was not resolved is its address.
        uint32_t frame =
            builder_native_frame(nsight->builder, nsight_string(nsight, row_number(row, 1)),
                                 starts_with(symbol, "0x") ? "" : symbol);
        uint32_t stack = builder_call(nsight->builder, nsight_stack(nsight, id), frame);
        hmput(nsight->chains, id, stack);
        nsight->has_chains = true;
    }
}

uint32_t nsight_stack(struct nsight *nsight, uint64_t chain_id) {
    return hmget(nsight->chains, chain_id);
}
