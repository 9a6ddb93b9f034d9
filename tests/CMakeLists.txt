find_library(CRITERION_LIBRARY criterion REQUIRED)
find_environment(VRAMTRACE_NVCC nvcc)
add_compile_definitions(BUILD_FOLDER="${CMAKE_BINARY_DIR}" SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

function(add_cubin name)
    set(cubin ${CMAKE_BINARY_DIR}/cubins/${name}.cubin)
    add_custom_command(OUTPUT ${cubin}
        COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_BINARY_DIR}/cubins
        COMMAND ${VRAMTRACE_NVCC}/bin/nvcc -cubin ${ARGN} -o ${cubin}
            ${CMAKE_CURRENT_SOURCE_DIR}/unit/kernels.cu
        DEPENDS unit/kernels.cu)
    target_sources(unit_tests PRIVATE ${cubin})
endfunction()

add_executable(unit_tests
    support/scratch.c support/story.c
    unit/arguments_test.c unit/books_test.c unit/chunk_test.c unit/cubin_test.c unit/diagnoses_test.c unit/ledger_test.c
    unit/limits_test.c unit/log_test.c unit/message_test.c unit/nonsense_test.c
    unit/pool_growth_test.c unit/predict_test.c unit/queue_test.c unit/recompile_test.c
    unit/smi_test.c unit/text_test.c unit/timeline_test.c unit/trace_file_test.c
    unit/tracer_files_test.c unit/trend_test.c)
target_link_libraries(unit_tests PRIVATE analyzer_parts tracer_parts ${CRITERION_LIBRARY})
foreach(architecture 75 90 120)
    add_cubin(${architecture} -arch=sm_${architecture})
endforeach()
add_cubin(namesake -arch=sm_90 -DNAMESAKE)

# Only compiled here: tools/fuzz links it.
add_library(fuzz_target OBJECT fuzz/input_fuzz.c)

add_library(rude_tool MODULE support/rude_tool.c)
target_link_libraries(rude_tool PRIVATE cuda_headers sim_cuda sim_cupti)

add_executable(odd_names support/odd_names.c)
target_link_libraries(odd_names PRIVATE schema)

add_executable(refold support/refold.c)
target_link_libraries(refold PRIVATE tracer_parts)

add_library(poor_system MODULE support/poor_system.c)
target_link_libraries(poor_system PRIVATE dl)

add_executable(e2e_tests
    support/job.c support/scratch.c
    e2e/analyzer_test.c e2e/budget_test.c e2e/cases_test.c e2e/compare_test.c e2e/compiles_test.c
    e2e/driver_test.c e2e/export_test.c e2e/frameworks_test.c e2e/helper_test.c e2e/holders_test.c e2e/import_test.c
    e2e/ledger_test.c e2e/marks_test.c e2e/mindspore_test.c e2e/nvidia_test.c
    e2e/post_mortem_test.c e2e/predict_test.c e2e/outputs_test.c e2e/promises_test.c e2e/ranks_test.c
    e2e/recordings_test.c e2e/scan_test.c
    e2e/safety_test.c e2e/scoreboard_test.c e2e/simgpu_test.c
    e2e/torch_test.c e2e/tracer_test.c e2e/views_test.c)
target_link_libraries(e2e_tests PRIVATE cuda_headers ${JANSSON_ARCHIVE} ${CRITERION_LIBRARY} m dl)
