# Everything but the command line, so that the unit tests can link it.
add_library(analyzer_parts STATIC
    explain.c recording.c report.c
    allocator/pool_model.c allocator/trials.c
    compare/check.c compare/diff.c
    diagnoses/accounting.c diagnoses/attribution.c diagnoses/card_use.c diagnoses/compile_advice.c
    diagnoses/compile_notes.c diagnoses/diagnoses.c diagnoses/fixed_overhead.c
    diagnoses/fragmentation.c diagnoses/grouping.c diagnoses/growth.c diagnoses/hidden_growth.c
    diagnoses/holder_evidence.c diagnoses/imported.c diagnoses/kernel_evidence.c
    diagnoses/library_state.c diagnoses/other_process.c diagnoses/peak.c diagnoses/pieces.c
    diagnoses/places.c diagnoses/pool_growth.c diagnoses/post_mortem.c diagnoses/recompile.c
    diagnoses/retained.c diagnoses/settings_advice.c diagnoses/stairs.c diagnoses/storms.c
    diagnoses/summary.c diagnoses/trend.c diagnoses/verdict.c
    export/database.c export/event_table.c export/folded.c export/perfetto.c export/pickler.c
    export/redact.c export/rows.c export/snapshot.c
    import/builder.c import/foreign_database.c import/input.c import/jax_log.c import/log.c
    import/log_prefix.c import/log_sink.c import/merge.c import/mindspore_log.c import/nsight.c
    import/nsight_tables.c import/oom_events.c import/oom_reader.c import/oom_wordings.c
    import/pickle.c import/pickle_values.c import/profile_player.c import/profiler.c
    import/scratch_file.c import/smi.c import/smi_cells.c import/smi_layout.c import/snapshot.c
    import/snapshot_parts.c import/snapshot_pool.c import/sorter.c import/steady_copy.c
    import/stream.c import/text_lines.c import/torch_log.c import/trace_events.c import/unpackers.c
    import/wall_clock.c
    machine/checkup.c machine/no_trace.c machine/tracer_path.c machine/trial.c
    predict/demand.c predict/fit.c predict/footing.c predict/kinship.c predict/law.c
    predict/scaling.c predict/split.c predict/stages.c
    ranks/gather.c ranks/merge_ranks.c ranks/rank_names.c ranks/report_reader.c ranks/summary_file.c
    render/check.c render/checkup.c render/diff.c render/fit.c render/html.c render/json.c
    render/json_values.c render/ledger_text.c render/markdown.c render/page.c render/page_data.c
    render/ranks_text.c render/split.c render/status.c render/text.c render/timeline_svg.c
    render/timeline_text.c
    replay/books.c replay/causes.c replay/compiles.c replay/failures.c replay/folds.c
    replay/graphs.c replay/holders.c replay/inventory.c replay/layer_survey.c replay/layers.c
    replay/live_set.c replay/makers.c replay/outside.c replay/overhead.c replay/play_compile.c
    replay/play_fold.c replay/play_look.c replay/play_memory.c replay/play_sample.c
    replay/pool_sizes.c replay/pool_survey.c replay/replay.c replay/roles.c replay/segment_map.c
    replay/series.c replay/sites.c replay/step_survey.c replay/steps.c replay/survey.c replay/uses.c
    support/containers.c support/escape.c support/meter.c support/spelling.c support/symbol_names.c
    support/text.c
    timeline/columns.c timeline/graph_table.c timeline/line_table.c timeline/scenes.c
    timeline/timeline.c)
embed(analyzer_parts TABLES_SQL export/tables.sql)
embed(analyzer_parts DESCRIBE_PYTHON_PY machine/describe_python.py)
file(GLOB page_files CONFIGURE_DEPENDS render/page/*)
foreach(file ${page_files})
    get_filename_component(name ${file} NAME)
    string(MAKE_C_IDENTIFIER PAGE_${name} symbol)
    embed(analyzer_parts ${symbol} ${file})
endforeach()
embed(analyzer_parts D3_SCRIPT ${VRAMTRACE_D3})
embed(analyzer_parts D3_LICENCE ${VRAMTRACE_D3_LICENCE})
target_link_libraries(analyzer_parts PUBLIC schema ${JANSSON_ARCHIVE} ${YAJL_ARCHIVE}
    ${ZLIB_ARCHIVE} ${SUPCXX_ARCHIVE})
# stb_ds shifts bytes into an int's sign bit, and runs past a last array; GCC and Clang define both.
set_source_files_properties(support/containers.c
    PROPERTIES COMPILE_OPTIONS -fno-sanitize=shift,bounds)

add_executable(analyzer
    main.c commands/arguments.c commands/check.c commands/commands.c commands/diff.c
    commands/doctor.c commands/export.c commands/fit.c commands/help.c commands/import.c
    commands/job.c commands/manual.c commands/new_file.c commands/options.c commands/python_path.c
    commands/report.c commands/reports.c commands/run.c commands/sized_runs.c commands/split.c
    commands/sql.c commands/summarize.c commands/terminal.c commands/timeline.c commands/watch.c)
embed(analyzer SITECUSTOMIZE_PY commands/sitecustomize.py)
embed(analyzer COMPLETION_BASH commands/completion.bash)
target_link_libraries(analyzer PRIVATE analyzer_parts)
