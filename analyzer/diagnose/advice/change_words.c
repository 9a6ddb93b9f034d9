#include "analyzer/diagnose/advice/change_words.h"

#include "analyzer/diagnose/evidence/job_facts.h"
#include "analyzer/report/places.h"

#define TEXT(...) text_format(texts, __VA_ARGS__)

// Where a library has none of its own, the first words serve.
// NOLINTBEGIN(bugprone-suspicious-missing-comma): long sentences
static const char *const WORDS[CHANGE_LIMIT][LIBRARY_LIMIT] = {
    [CHANGE_KV_CACHE] =
        {"make the server's KV cache smaller: lower gpu_memory_utilization in vLLM, or "
         "mem_fraction_static in SGLang"},
    [CHANGE_MAX_LENGTH] =
        {"cap the size of a batch: truncate or drop the longest samples, or batch by total length",
         [LIBRARY_TRAINER] = "cap the length of a sample: truncation=True with a max_length in the "
                             "tokenizer, or filter the dataset"},
    [CHANGE_CAST_CACHE] =
        {"give torch.autocast cache_enabled=True, so that it converts each weight once in a pass",
         [LIBRARY_LIGHTNING] = "have autocast convert each weight once in a pass: subclass "
                               "Lightning's MixedPrecision, and return torch.autocast(..., "
                               "cache_enabled=True) from autocast_context_manager()"},
    [CHANGE_PARALLEL_LOSS] =
        {"compute the loss inside the module's forward(), so that DataParallel gathers one number "
         "from each card and not its whole output"},
    [CHANGE_OPTIMIZER] =
        {"pass fused=True to the optimizer, or foreach=False: by default its update "
         "makes a temporary for every parameter at once",
         [LIBRARY_TRAINER] = "set optim=\"adamw_torch_fused\": the other update makes a "
                             "temporary for every parameter at once"},
    [CHANGE_ALLOCATOR] = {"set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"},
    [CHANGE_SLICING] = {"decode one image at a time: call enable_slicing() on the autoencoder"},
    [CHANGE_TILING] = {"decode in tiles: call enable_tiling() on the autoencoder"},
    [CHANGE_CHECKPOINTING] = {"call each of the repeated layers through "
                              "torch.utils.checkpoint.checkpoint(..., use_reentrant=False)",
                              [LIBRARY_TRANSFORMERS] =
                                  "call gradient_checkpointing_enable() on the model",
                              [LIBRARY_DIFFUSERS] =
                                  "call enable_gradient_checkpointing() on the model",
                              [LIBRARY_TRAINER] = "set gradient_checkpointing=True"},
    [CHANGE_BATCH] =
        {"lower the batch size#, and add up the gradients of several batches before each update",
         [LIBRARY_TRAINER] =
             "lower per_device_train_batch_size#, and raise gradient_accumulation_steps to match",
         [LIBRARY_LIGHTNING] = "lower the batch size#, and raise accumulate_grad_batches to match"},
    [CHANGE_CHUNKED_LOSS] =
        {"compute the logits and the loss in chunks of tokens, each under "
         "torch.utils.checkpoint, or use a fused linear cross-entropy",
         [LIBRARY_TRAINER] = "compute the logits and the loss in chunks: use_liger_kernel=True, "
                             "for the models that Liger Kernel supports"},
    [CHANGE_16_BIT] = {"use mixed precision: torch.autocast(\"cuda\", dtype=torch.bfloat16)",
                       [LIBRARY_TRAINER] = "set bf16=True; on a T4 or a V100, fp16=True",
                       [LIBRARY_LIGHTNING] = "set precision=\"bf16-mixed\""},
    [CHANGE_OFFLOAD] = {"keep each model on the host until it runs: call "
                        "enable_model_cpu_offload() on the pipeline, in place of to(\"cuda\")"},
    [CHANGE_8_BIT_OPTIMIZER] =
        {"keep the optimizer's state in 8 bits, with one of bitsandbytes.optim, such as AdamW8bit",
         [LIBRARY_TRAINER] = "set optim=\"adamw_bnb_8bit\""},
    [CHANGE_PAGED_OPTIMIZER] = {"let the optimizer's state page to the host, with one of "
                                "bitsandbytes.optim, such as PagedAdamW32bit",
                                [LIBRARY_TRAINER] = "set optim=\"paged_adamw_32bit\""},
    [CHANGE_16_BIT_WEIGHTS] = {"keep the weights in 16 bits, with to(torch.bfloat16)",
                               [LIBRARY_TRANSFORMERS] = "load the model with dtype=torch.bfloat16",
                               [LIBRARY_TRAINER] = "load the model with dtype=torch.bfloat16"},
    [CHANGE_INPUT_SIZE] = {"the batch size is already 1, so give a sample fewer tokens or pixels"},
    [CHANGE_LORA] =
        {"freeze the weights and train adapters, with peft.get_peft_model(model, LoraConfig(...))"},
    [CHANGE_4_BIT] = {"load the weights in 4 bits, with "
                      "quantization_config=BitsAndBytesConfig(load_in_4bit=True)"},
    [CHANGE_8_BIT] = {"load the weights in 8 bits, with "
                      "quantization_config=BitsAndBytesConfig(load_in_8bit=True)"},
    [CHANGE_SHARD] = {"shard the model over several cards, with FSDP or ZeRO stage 3",
                      [LIBRARY_TRAINER] = "shard the model over several cards, with "
                                          "fsdp=\"full_shard auto_wrap\" or ZeRO stage 3",
                      [LIBRARY_LIGHTNING] =
                          "shard the model over several cards, with strategy=\"fsdp\""},
};
// NOLINTEND(bugprone-suspicious-missing-comma)

// The same for a pass that has no backward pass.
static const char *const WORDS_WITHOUT_TRAINING[CHANGE_LIMIT][LIBRARY_LIMIT] = {
    [CHANGE_CHUNKED_LOSS] =
        {"compute the logits in chunks of tokens, or only for those that are needed",
         [LIBRARY_TRANSFORMERS] =
             "compute the logits only for the tokens that are needed, with logits_to_keep"},
    [CHANGE_BATCH] = {"lower the batch size#, and call the model once for each part",
                      [LIBRARY_TRAINER] = "lower per_device_eval_batch_size#"},
    [CHANGE_16_BIT] = {"run the model in 16 bits, with to(torch.bfloat16)",
                       [LIBRARY_TRANSFORMERS] = "load the model with dtype=torch.bfloat16",
                       [LIBRARY_DIFFUSERS] = "load the pipeline with torch_dtype=torch.float16"},
    [CHANGE_SHARD] = {"spread the layers over several cards",
                      [LIBRARY_TRANSFORMERS] =
                          "spread the layers over several cards, with device_map=\"auto\""},
};

enum library library_of(const struct summary *run) {
    enum library library = LIBRARY_NONE;
    FOR_EACH (site, run->sites) {
        const struct stack_info *info = &run->stacks[site->key.stack];
        library = MAX(library, info->in_lightning      ? LIBRARY_LIGHTNING
                               : info->in_trainer      ? LIBRARY_TRAINER
                               : info->in_diffusers    ? LIBRARY_DIFFUSERS
                               : info->in_transformers ? LIBRARY_TRANSFORMERS
                                                       : LIBRARY_NONE);
    }
    return library;
}

int64_t rows_of_input(const struct evidence *evidence) {
    const struct shape *first = evidence->facts->job.inputs;
    return first && first->dimensions ? first->sizes[0] : 0;
}

// Where the job has the setting already, and was seen not to follow it; or where the words name
// one of its lines. Otherwise NULL.
static const char *own_words(const struct evidence *evidence, enum change_kind kind,
                             struct texts *texts) {
    const struct summary *run = evidence->run;
    if (kind == CHANGE_BATCH && evidence->pass.is_training && is_batch_size_overridden(run))
        return TEXT("Trainer makes batches of %s, though its arguments say %s. Find what overrides "
                    "them, such as train_batch_size in a checkpoint's trainer_state.json",
                    trace_run_value(run->trace, RUN_BATCH_SIZE),
                    trace_run_value(run->trace, RUN_BATCH_SETTING) ?: "less");
    const struct layer *idle =
        kind == CHANGE_CHECKPOINTING ? idle_checkpointing(&evidence->live) : NULL;
    if (idle)
        return idle->is_evaluating
                   ? TEXT("call train() on %s: gradient checkpointing does nothing while its "
                          "layers are in eval() mode",
                          evidence->facts->job.model)
                   : "find why the model skips its gradient checkpointing, which is switched on";
    if (kind == CHANGE_NO_GRAD)
        return TEXT(
            "call the model under torch.no_grad() at %s; eval() alone does not stop the graph",
            place_label(place_of(run, evidence->live.call->key.caller, texts), texts));
    return NULL;
}

const char *change_words(const struct evidence *evidence, enum change_kind kind,
                         struct texts *texts) {
    if (kind == CHANGE_MAX_LENGTH && evidence->pass.has_more_rows)
        return "cap the rows of a batch: this one has far more than any before it, so split it or "
               "leave it out";
    const char *own = own_words(evidence, kind, texts);
    if (own)
        return own;
    enum library library = library_of(evidence->run);
    bool is_training = evidence->pass.is_training;
    const char *const *row =
        !is_training && *WORDS_WITHOUT_TRAINING[kind] ? WORDS_WITHOUT_TRAINING[kind] : WORDS[kind];
    const char *words = row[library] ?: *row;
    const char *mark = strchr(words, '#');
    if (!mark)
        return words;
    const char *size = "";
    uint64_t setting = setting_of(evidence->run, is_training ? "per_device_train_batch_size"
                                                             : "per_device_eval_batch_size");
    int64_t rows = arrlen(evidence->facts->devices) > 1 ? 0 : rows_of_input(evidence);
    // Rows need not be samples: they may be a graph's edges, or a sequence's tokens.
    if (library == LIBRARY_TRAINER && setting)
        size = TEXT(" from %s", as_count(setting).text);
    else if (library != LIBRARY_TRAINER && rows > 0)
        size = TEXT(" (the model's input has %s rows)", as_count((uint64_t)rows).text);
    return TEXT("%.*s%s%s", (int)(mark - words), words, size, mark + 1);
}
