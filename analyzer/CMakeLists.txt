# Everything but the command line, so that the unit tests can link it.
add_library(analyzer_parts STATIC
    explain.c report.c
    diagnoses/compile_advice.c diagnoses/compile_notes.c diagnoses/diagnoses.c diagnoses/grouping.c
    diagnoses/growth.c diagnoses/hidden_growth.c diagnoses/kernel_evidence.c
    diagnoses/library_state.c diagnoses/peak.c diagnoses/places.c diagnoses/pool_growth.c
    diagnoses/recompile.c diagnoses/retained.c diagnoses/stairs.c diagnoses/storms.c
    diagnoses/summary.c diagnoses/trend.c diagnoses/verdict.c
    import/input.c import/jax_log.c import/log.c import/log_prefix.c import/log_sink.c
    import/merge.c import/mindspore_log.c import/text_lines.c import/torch_log.c
    render/json.c render/text.c
    replay/books.c replay/causes.c replay/compiles.c replay/failures.c replay/graphs.c
    replay/live_set.c replay/makers.c replay/outside.c replay/play_compile.c replay/play_memory.c
    replay/pool_sizes.c replay/pool_survey.c replay/replay.c replay/series.c replay/sites.c
    replay/step_survey.c replay/steps.c replay/survey.c replay/uses.c
    support/containers.c support/escape.c support/symbol_names.c support/text.c)
target_link_libraries(analyzer_parts PUBLIC schema ${JANSSON_ARCHIVE} ${ZLIB_ARCHIVE} ${SUPCXX_ARCHIVE})
# stb_ds hashes by shifting bytes into an int's sign bit, which GCC and Clang define.
set_source_files_properties(support/containers.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=shift)

add_executable(analyzer
    main.c commands/commands.c commands/job.c commands/python_path.c commands/report.c commands/run.c)
embed(analyzer SITECUSTOMIZE_PY commands/sitecustomize.py)
target_link_libraries(analyzer PRIVATE analyzer_parts)
