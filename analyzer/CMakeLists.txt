# Everything but the command line, so that the unit tests can link it.
add_library(analyzer_parts STATIC
    explain.c recording.c report.c
    compare/check.c compare/diff.c
    diagnoses/accounting.c diagnoses/attribution.c diagnoses/compile_advice.c
    diagnoses/compile_notes.c diagnoses/diagnoses.c diagnoses/fixed_overhead.c
    diagnoses/fragmentation.c diagnoses/grouping.c diagnoses/growth.c diagnoses/hidden_growth.c
    diagnoses/holder_evidence.c diagnoses/kernel_evidence.c diagnoses/library_state.c
    diagnoses/other_process.c diagnoses/peak.c diagnoses/pieces.c diagnoses/places.c
    diagnoses/pool_growth.c diagnoses/post_mortem.c diagnoses/recompile.c diagnoses/retained.c
    diagnoses/settings_advice.c diagnoses/stairs.c diagnoses/storms.c diagnoses/summary.c
    diagnoses/trend.c diagnoses/verdict.c
    import/input.c import/jax_log.c import/log.c import/log_prefix.c import/log_sink.c
    import/merge.c import/mindspore_log.c import/text_lines.c import/torch_log.c
    predict/demand.c predict/fit.c predict/footing.c predict/kinship.c predict/law.c
    predict/pool_model.c predict/scaling.c predict/split.c predict/stages.c predict/trials.c
    render/check.c render/diff.c render/fit.c render/json.c render/json_values.c
    render/ledger_text.c render/page.c render/split.c render/text.c
    replay/books.c replay/causes.c replay/compiles.c replay/failures.c replay/graphs.c
    replay/holders.c replay/inventory.c replay/layer_survey.c replay/layers.c replay/live_set.c
    replay/makers.c replay/outside.c replay/overhead.c replay/play_compile.c replay/play_look.c
    replay/play_memory.c replay/play_sample.c replay/pool_sizes.c replay/pool_survey.c
    replay/replay.c replay/roles.c replay/series.c replay/sites.c replay/step_survey.c
    replay/steps.c replay/survey.c replay/uses.c
    support/containers.c support/escape.c support/quantities.c support/symbol_names.c support/text.c)
target_link_libraries(analyzer_parts PUBLIC schema ${JANSSON_ARCHIVE} ${ZLIB_ARCHIVE} ${SUPCXX_ARCHIVE})
# stb_ds hashes by shifting bytes into an int's sign bit, which GCC and Clang define.
set_source_files_properties(support/containers.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=shift)

add_executable(analyzer
    main.c commands/check.c commands/commands.c commands/diff.c commands/fit.c commands/job.c
    commands/python_path.c commands/report.c commands/run.c commands/sized_runs.c commands/split.c)
embed(analyzer SITECUSTOMIZE_PY commands/sitecustomize.py)
target_link_libraries(analyzer PRIVATE analyzer_parts)
