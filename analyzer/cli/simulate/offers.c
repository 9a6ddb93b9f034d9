#include "analyzer/cli/simulate/offers.h"

#include "analyzer/base/containers.h"
#include "analyzer/cli/simulate/tries.h"

#define KEY_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_:"

static const char *text_in(yajl_val object, const char *key, struct texts *texts) {
    const char *text = YAJL_GET_STRING(json_get(object, key));
    return text ? text_format(texts, "%s", text) : NULL;
}

// A note is a count and a list, and the last has all that is known.
struct offer *offers_read(const struct simulator_notes *notes, struct texts *texts) {
    const char *list =
        notes->of_kind[NOTE_OFFERS] ? strchrnul(arrlast(notes->of_kind[NOTE_OFFERS]), '[') : "";
    yajl_val all = json_parse(list, strlen(list), &(struct error){0});
    struct offer *offers = NULL;
    for (size_t i = 0; i < json_length(all); i++) {
        yajl_val item = json_item(all, i);
        const char *phase = text_in(item, "phase", texts) ?: "";
        struct offer offer = {.key = text_in(item, "key", texts),
                              .change = text_in(item, "change", texts),
                              .trouble = (int)answer_figure(item, NULL, "trouble"),
                              .share = YAJL_IS_DOUBLE(json_get(item, "share"))
                                           ? YAJL_GET_DOUBLE(json_get(item, "share"))
                                           : 1,
                              .is_for_training = strcmp(phase, "training") == 0,
                              .is_for_evaluation = strcmp(phase, "evaluation") == 0,
                              .ranks = (uint64_t)answer_figure(item, NULL, "ranks"),
                              .missing = text_in(item, "missing", texts),
                              .cost = text_in(item, "cost", texts),
                              .acts_on = answer_figure(item, NULL, "acts_on"),
                              .words = text_in(item, "words", texts)};
        if (offer.key && offer.change && !offer.key[strspn(offer.key, KEY_LETTERS)])
            arrput(offers, offer);
    }
    yajl_tree_free(all);
    return offers;
}

struct change_advice *offers_as_changes(const struct simulator_notes *notes, struct texts *texts) {
    struct offer *offers = offers_read(notes, texts);
    struct change_advice *changes = NULL;
    FOR_EACH (offer, offers)
        if (offer->words && offer->acts_on > 0 &&
            (offer == offers || !is_same_change(offer, offer - 1)))
            arrput(changes, unmeasured_change(offer->change, offer->words, offer->acts_on));
    arrfree(offers);
    return changes;
}

bool is_same_change(const struct offer *a, const struct offer *b) {
    size_t size = strcspn(a->key, ":");
    return size == strcspn(b->key, ":") && strncmp(a->key, b->key, size) == 0;
}

bool offer_is_for(const struct offer *offer, const char *change, const char *phase) {
    return strcmp(offer->change, change) == 0 &&
           !(phase ? offer->is_for_training : offer->is_for_evaluation);
}

int64_t offer_acts_on(const struct offer *offer, yajl_val answer) {
    yajl_val changes = json_get(answer, "changes");
    for (size_t i = 0; i < json_length(changes); i++) {
        yajl_val change = json_item(changes, i);
        if (offer_is_for(offer, YAJL_GET_STRING(json_get(change, "change")) ?: "",
                         YAJL_GET_STRING(json_get(change, "phase"))))
            return answer_figure(change, NULL, "acts_on");
    }
    return 0;
}
