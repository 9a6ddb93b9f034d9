#include "analyzer/base/secrets.h"
#include "analyzer/engine/summary/job_data.h"
#include "tests/support/checks.h"

// With no second text, it stays as it is.
typedef const char *const example[2];

static void assert_all(const char *(*hide)(const char *, struct texts *), const example *examples,
                       size_t count) {
    struct texts texts = {0};
    for (size_t i = 0; i < count; i++) {
        const char *shown = hide(examples[i][0], &texts);
        cr_assert_str_eq(shown, examples[i][1] ?: examples[i][0], "%s", shown);
    }
    texts_deinit(&texts);
}

Test(secrets, are_hidden_in_a_command) {
    static const example EXAMPLES[] = {
        {"train.py --hf_token=abc --lr 3", "train.py --hf_token=*** --lr 3"},
        {"serve --api-key abc def --port 80", "serve --api-key *** --port 80"},
        {"run.py db.password=abc seed=1", "run.py db.password=*** seed=1"},
        {"env AWS_SECRET_ACCESS_KEY=abc x", "env AWS_SECRET_ACCESS_KEY=*** x"},
        {"x postgres://me:a/b@c@db/x", "x postgres://me:***@db/x"},
        {"x https://abc@host/repo@main", "x https://***@host/repo@main"},
        {"x https://host/a?X-Amz-Signature=abc&b=1", "x https://host/a?X-Amz-Signature=***&b=1"},
        {"x -H Authorization: Bearer abc -v", "x -H Authorization: *** -v"},
        {"x --config {\"apiKey\": \"abc\"}", "x --config {\"apiKey\": \"***\"}"},
        {"x hf_AbCdEfGhIjKl", "x ***"},
        {"x --max-tokens 8 --tokenizer gpt2 --use-auth-token --fp16 hf_hub_download"},
        {"x http://host:8000/a@b"}};
    assert_all(without_secrets, EXAMPLES, COUNT_OF(EXAMPLES));
}

Test(secrets, are_hidden_in_code_only_where_they_are_literals) {
    static const example EXAMPLES[] = {
        {"load(name, token='abc').cuda()", "load(name, token='***').cuda()"},
        {"os.environ[\"API_KEY\"] = \"abc\"", "os.environ[\"API_KEY\"] = \"***\""},
        {"read('mysql://me:abc@db')", "read('mysql://me:***@db')"},
        {"key = self.key(x); best = max(xs, key=len); token: int = 3"}};
    assert_all(code_without_secrets, EXAMPLES, COUNT_OF(EXAMPLES));
}

Test(secrets, in_the_jobs_data_give_way_to_the_words_of_its_code) {
    static const struct {
        enum job_text kind;
        example texts;
    } EXAMPLES[] = {
        {TEXT_PATH, {"cache['alice']['train_loss'].value", "cache[…]['train_loss'].value"}},
        {TEXT_PATH, {"stats['recall']"}},
        {TEXT_GUARD,
         {"0/1: L['text'] == 'it\\'s' and x == \"b\"  # f(x)",
          "0/1: L['text'] == '…' and x == '…'"}},
        {TEXT_GUARD, {"tensor 'L['x']['bob']' size mismatch", "tensor 'L['x'][…]' size mismatch"}},
        {TEXT_GUARD, {"x == 'cut off", "x == '…'"}},
        {TEXT_ARGUMENTS, {"float32[8]; recall=0.5; alice=3", "float32[8]; recall=0.5; …=3"}},
        {TEXT_LABEL, {"load alice step", "load …"}},
        {TEXT_LABEL, {"step 4111111111111111", "step …"}},
        {TEXT_LABEL, {"ProfilerStep#12"}},
        {TEXT_LABEL, {"aten::addmm"}}};
    struct frame frames[] = {{0}, {.function = "main", .source = "recall = hits / total"}};
    struct code_words words = {.trace = &(struct trace){.frames = frames, .frame_count = 2}};
    struct texts texts = {0};
    for (size_t i = 0; i < COUNT_OF(EXAMPLES); i++) {
        const char *shown = without_job_data(&words, EXAMPLES[i].kind, *EXAMPLES[i].texts, &texts);
        cr_assert_str_eq(shown, EXAMPLES[i].texts[1] ?: *EXAMPLES[i].texts, "%s", shown);
    }
    texts_deinit(&texts);
    code_words_deinit(&words);
}
