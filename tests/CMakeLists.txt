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

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.c)
add_executable(unit_tests support/scratch.c support/story.c ${unit_sources})
target_link_libraries(unit_tests PRIVATE analyzer_parts tracer_parts ${CRITERION_LIBRARY})
foreach(architecture 75 90 120)
    add_cubin(${architecture} -arch=sm_${architecture})
endforeach()
add_cubin(namesake -arch=sm_90 -DNAMESAKE)

if(CMAKE_CROSSCOMPILING)
    return()
endif()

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

file(GLOB e2e_sources CONFIGURE_DEPENDS e2e/*.c)
# They read the JSON with another library than the one that wrote it.
add_executable(e2e_tests support/job.c support/scratch.c ${e2e_sources})
target_link_libraries(e2e_tests PRIVATE cuda_headers jansson ${CRITERION_LIBRARY} m dl)
