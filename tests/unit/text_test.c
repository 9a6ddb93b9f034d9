#include "analyzer/base/json.h"

#include "analyzer/base/symbol_names.h"
#include "analyzer/output/render.h"
#include "tests/support/checks.h"
#include "tests/support/story.h"

SCRATCH_SUITE(text);

#define assert_figure(call, expected) \
    do { \
        struct figure figure = call; \
        cr_assert_str_eq(figure.text, expected); \
    } while (0)

Test(text, spells_figures) {
    assert_figure(as_bytes(512), "512 B");
    assert_figure(as_bytes(MIB - 1), "1.0 MiB");
    assert_figure(as_bytes(298 * MIB), "298 MiB");
    assert_figure(as_count(1234567), "1,234,567");
    assert_figure(as_roughly(2917), "2,900");
    assert_figure(as_duration(7200), "2 hours");
}

Test(text, names_a_generic_kernel_by_its_operation) {
    struct texts texts = {0};
    cr_assert_str_eq(kernel_name(&texts, "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_"
                                         "11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_T1_"),
                     "vectorized_elementwise_kernel<FillFunctor>");
    cr_assert_str_eq(kernel_name(&texts, "_ZN12_GLOBAL__N_14reluEPf"), "relu");
    cr_assert_str_eq(kernel_name(&texts, "_Znot mangled"), "_Znot mangled");
    cr_assert_str_eq(function_name(&texts, "_ZN3net5Layer7forwardEPf"), "net::Layer::forward");
    texts_deinit(&texts);
}

static char *render_hostile_names(void (*render)(const struct report *, FILE *)) {
    static const char NAME[] = "泄漏\x1b[2J\n\xff\xc2\x9b%s";
    story_begin(GIB);
    uint32_t stack = native(0, NAME, NAME);
    trace_writer_add_notice(story_writer(), NAME);
    for (int i = 0; i < 20; i++) {
        step();
        launch(NAME, allocate(ORIGIN_PLAIN, stack, MIB), 0);
    }
    FILE *out = fopen("out", "w");
    render(story_report(), out);
    fclose(out);
    return read_file("out", NULL);
}

Test(text, shows_a_traces_text_as_text_in_the_terminal) {
    const char *text = render_hostile_names(render_text);
    assert_contains(text, "touched only by 泄漏\\x1b[2J\\x0a\\xff\\xc2\\x9b%s");
    cr_assert_null(strpbrk(text, "\x1b\xff\xc2"));
}

Test(text, keeps_a_traces_text_in_valid_json) {
    const char *text = render_hostile_names(render_json);
    assert_contains(text, "\"\\u6CC4\\u6F0F\\u001B[2J\\n\\\\xff\\u009B%s\"");
    yajl_val root = json_parse(text, strlen(text), &(struct error){0});
    yajl_val kernels = json_get(json_item(json_get(root, "findings"), 0), "kernels");
    cr_assert_str_eq(json_item(kernels, 0)->u.string, "泄漏\x1b[2J\n\\xff\xc2\x9b%s");
    yajl_tree_free(root);
}
