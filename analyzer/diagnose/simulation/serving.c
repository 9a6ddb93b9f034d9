#include "analyzer/diagnose/simulation/serving.h"

#include "analyzer/base/containers.h"
#include "analyzer/base/json.h"

#define BYTES(value) as_bytes((double)(value)).text
#define COUNT(value) as_count((uint64_t)(value)).text

void serving_read(struct simulation *simulation) {
    const char **notes = simulation->notes.of_kind[NOTE_SERVING];
    if (!notes)
        return;
    yajl_val facts = json_parse(arrlast(notes), strlen(arrlast(notes)), &(struct error){0});
    const char *server = YAJL_GET_STRING(json_get(facts, "server"));
    bool starts = YAJL_IS_TRUE(json_get(facts, "starts"));
    if (server && !(starts && simulation->notes.of_kind[NOTE_OPTIMIZER]))
        simulation->serving =
            (struct serving){.server = text_format(&simulation->texts, "%s", server),
                             .starts = starts,
                             .kv_cache_bytes = json_integer_at(facts, "kv_cache_bytes"),
                             .kv_cache_tokens = json_integer_at(facts, "kv_cache_tokens"),
                             .context = MAX(json_integer_at(facts, "context"), 1),
                             .longest_context = json_integer_at(facts, "longest_context"),
                             .request_bytes = json_integer_at(facts, "request_bytes"),
                             .lacking = json_integer_at(facts, "lacking"),
                             .least_card = json_integer_at(facts, "least_card"),
                             .cards = json_integer_at(facts, "cards")};
    yajl_tree_free(facts);
}

const char *serving_text(const struct serving *serving, const char *card, struct texts *texts) {
    if (serving->cards > 1)
        card = text_format(texts, "%s cards, each %s", COUNT(serving->cards), card);
    if (serving->starts && serving->longest_context < serving->context)
        return text_format(texts,
                           "%s starts on %s, but its KV cache holds only %s tokens. A longer "
                           "request is refused, though its context is set to %s.",
                           serving->server, card, COUNT(serving->kv_cache_tokens),
                           COUNT(serving->context));
    if (serving->starts)
        return text_format(texts,
                           "%s starts on %s. Its KV cache holds %s tokens, which is %.1f requests "
                           "at once of its longest context, %s tokens.",
                           serving->server, card, COUNT(serving->kv_cache_tokens),
                           (double)serving->kv_cache_tokens / (double)serving->context,
                           COUNT(serving->context));
    if (!serving->request_bytes)
        return text_format(texts,
                           "%s does not start on %s. The weights are %s over the server's share "
                           "of the card, which leaves nothing for the KV cache.",
                           serving->server, card, BYTES(serving->lacking));
    const char *left =
        serving->kv_cache_bytes > 0
            ? text_format(texts, "only %s is left for it. That is enough for %s tokens",
                          BYTES(serving->kv_cache_bytes), COUNT(serving->longest_context))
            : text_format(texts,
                          "nothing is left for it: the weights and the activations are already %s "
                          "over the server's share of the card",
                          BYTES(serving->lacking - serving->request_bytes));
    return text_format(texts,
                       "%s does not start on %s. One request of %s tokens needs %s of KV cache, "
                       "and %s.",
                       serving->server, card, COUNT(serving->context),
                       BYTES(serving->request_bytes), left);
}
