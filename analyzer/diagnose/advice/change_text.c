#include "analyzer/diagnose/advice/change_text.h"

#include "analyzer/base/containers.h"
#include "analyzer/predict/need/anatomy.h"

// Where a library has none of its own, PyTorch's words serve. # is the number of parts.
static const char *const WORDS[EDIT_LIMIT][LIBRARY_LIMIT] = {
    [EDIT_RELEASE_GROWTH] = {"stop keeping what grows"},
    [EDIT_NO_GRAD] = {"call the model under torch.no_grad() or torch.inference_mode() there; "
                      "eval() alone does not stop the graph"},
    [EDIT_RELEASE] = {"delete what is no longer used"},
    [EDIT_MAX_LENGTH] =
        {"cap the size of a batch: truncate or drop the longest samples, or batch by total length",
         [LIBRARY_TRAINER] = "cap the length of a sample: truncation=True with a max_length in the "
                             "tokenizer, or filter the dataset"},
    [EDIT_OPTIMIZER] = {"pass fused=True to the optimizer, or foreach=False: by default its update "
                        "makes a temporary for every parameter at once",
                        [LIBRARY_TRAINER] =
                            "set optim=\"adamw_torch_fused\": the other update makes a "
                            "temporary for every parameter at once"},
    [EDIT_ALLOCATOR] = {"set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"},
    [EDIT_CHUNKED_LOSS] = {"compute the logits and the loss in # chunks of tokens, each under "
                           "torch.utils.checkpoint, or use a fused linear cross-entropy",
                           [LIBRARY_TRAINER] =
                               "compute the logits and the loss in chunks: use_liger_kernel=True, "
                               "for the models that Liger Kernel supports"},
    [EDIT_CHECKPOINTING] = {"wrap each of the repeated layers in "
                            "torch.utils.checkpoint.checkpoint(..., use_reentrant=False)",
                            [LIBRARY_TRANSFORMERS] = "call model.gradient_checkpointing_enable()",
                            [LIBRARY_TRAINER] = "set gradient_checkpointing=True"},
    [EDIT_BATCH] =
        {"divide the batch size by #, and add up the gradients of # batches before each update",
         [LIBRARY_TRAINER] = "divide per_device_train_batch_size by #, and multiply "
                             "gradient_accumulation_steps by #",
         [LIBRARY_LIGHTNING] = "divide the batch size by #, and set accumulate_grad_batches=#"},
    [EDIT_8_BIT_OPTIMIZER] =
        {"keep the optimizer's state in 8 bits, with bitsandbytes.optim.AdamW8bit",
         [LIBRARY_TRAINER] = "set optim=\"adamw_bnb_8bit\""},
    [EDIT_16_BIT] = {"use mixed precision: torch.autocast(\"cuda\", dtype=torch.bfloat16)",
                     [LIBRARY_TRAINER] = "set bf16=True; on a T4 or a V100, fp16=True",
                     [LIBRARY_LIGHTNING] = "set precision=\"bf16-mixed\""},
    [EDIT_INPUT_SIZE] = {"the batch size is already 1, so divide the tokens or the pixels in a "
                         "sample by #"},
    [EDIT_LORA] =
        {"freeze the weights and train adapters, with peft.get_peft_model(model, LoraConfig(...))"},
    [EDIT_SHARD] =
        {"shard the model over # cards, with FSDP or ZeRO stage 3",
         [LIBRARY_TRAINER] =
             "shard the model over # cards, with fsdp=\"full_shard auto_wrap\" or ZeRO stage 3",
         [LIBRARY_LIGHTNING] = "shard the model over # cards: devices=#, strategy=\"fsdp\""},
};

// The same for a pass that has no backward pass.
static const char *const WORDS_WITHOUT_TRAINING[EDIT_LIMIT][LIBRARY_LIMIT] = {
    [EDIT_CHUNKED_LOSS] =
        {"compute the logits in # chunks of tokens, or only for those that are needed",
         [LIBRARY_TRANSFORMERS] = "compute the logits only for the tokens that are needed, with "
                                  "logits_to_keep, or in # chunks"},
    [EDIT_BATCH] = {"divide the batch size by #", [LIBRARY_TRAINER] =
                                                      "divide per_device_eval_batch_size by #"},
    [EDIT_16_BIT] = {"run the model in 16 bits: model.to(torch.bfloat16)",
                     [LIBRARY_TRANSFORMERS] = "load the model with dtype=torch.bfloat16"},
    [EDIT_SHARD] = {"spread the layers over # cards",
                    [LIBRARY_TRANSFORMERS] =
                        "spread the layers over # cards, with device_map=\"auto\""},
};

static const char *with_parts(const char *words, unsigned parts, struct texts *texts) {
    for (const char *mark; (mark = strchr(words, '#'));)
        words = text_format(texts, "%.*s%u%s", (int)(mark - words), words, parts, mark + 1);
    return words;
}

static uint64_t run_number(const struct summary *run, const char *key) {
    return strtoull(trace_run_value(run->trace, key) ?: "", NULL, 10);
}

// Where a setting is there already, and the job was seen not to follow it; or NULL.
static const char *words_for_idle_setting(const struct step_model *model, struct edit edit,
                                          struct texts *texts) {
    const struct summary *run = model->run;
    uint64_t setting = run_number(run, RUN_BATCH_SETTING);
    uint64_t size = run_number(run, RUN_BATCH_SIZE);
    if (edit.kind == EDIT_BATCH && model_trains(model) && size > setting)
        return text_format(texts,
                           "Trainer makes batches of %s, though its arguments say %s. Find what "
                           "overrides them, such as train_batch_size in a checkpoint's "
                           "trainer_state.json, and divide that by %u",
                           as_count(size).text, as_count(setting).text, edit.parts);
    for (ptrdiff_t i = 0; edit.kind == EDIT_CHECKPOINTING && i < hmlen(run->layers.all); i++)
        if (run->layers.all[i].has_checkpointing && run->layers.all[i].is_evaluating)
            return "call train() on the model: gradient checkpointing is on, but does nothing "
                   "while "
                   "its layers are in eval() mode";
    return NULL;
}

static const char *words_for(const struct step_model *model, struct edit edit,
                             struct texts *texts) {
    const char *idle = words_for_idle_setting(model, edit, texts);
    if (idle)
        return idle;
    enum library library = library_of(model->run->trace);
    const char *const *words = !model_trains(model) && *WORDS_WITHOUT_TRAINING[edit.kind]
                                   ? WORDS_WITHOUT_TRAINING[edit.kind]
                                   : WORDS[edit.kind];
    if (edit.kind == EDIT_OPTIMIZER && !optimizer_facts_of(model->run).can_fuse)
        return "pass foreach=False to the optimizer: by default its update makes a temporary for "
               "every parameter at once";
    return with_parts(words[library] ?: *words,
                      edit.kind == EDIT_CHUNKED_LOSS ? LOSS_CHUNKS : edit.parts, texts);
}

struct change_advice change_advice_of(const struct forecast *forecast,
                                      const struct outcome_of_edits *outcome,
                                      const char *const own_words[EDIT_LIMIT],
                                      struct texts *texts) {
#define X(NAME, word) word,
    static const char *const NAMES[] = { EDITS(X) };
#undef X
    const char *text = NULL;
    for (const struct edit *edit = outcome->edits; edit < outcome->edits + outcome->count; edit++) {
        const char *words = own_words[edit->kind] ?: words_for(&forecast->model, *edit, texts);
        text = text ? text_format(texts, "%s. Also %s", text, words) : words;
    }
    return (struct change_advice){NAMES[outcome->edits->kind], text,
                                  (int64_t)outcome->peak_allocated, outcome->fits};
}
