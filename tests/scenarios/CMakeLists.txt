set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/scenarios)
# Without an RPATH these find NVIDIA's driver, or under simgpu the simulated one.
set(CMAKE_SKIP_BUILD_RPATH ON)

add_executable(leaky leaky.c)
target_link_libraries(leaky PRIVATE cuda_headers sim_cuda)

if(NOT VRAMTRACE_TESTS)
    return()
endif()

foreach(name driver_features habits marks paced)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE cuda_headers sim_cuda pthread dl)
endforeach()
set_target_properties(habits PROPERTIES ENABLE_EXPORTS ON)

if(VRAMTRACE_SANITIZE OR CMAKE_CROSSCOMPILING)
    return()
endif()

add_executable(inject inject.c)
target_link_libraries(inject PRIVATE dl)

find_environment(VRAMTRACE_NVCC nvcc)
function(add_scenario name file)
    set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${file})
    add_custom_command(OUTPUT ${program}
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compile ${VRAMTRACE_NVCC}/bin/nvcc ${name} ${program} ${ARGN}
            -cudart none -L${VRAMTRACE_NVCC}/lib -l:libcudart.so.13 -l:libcurand.so.10
            -l:libnvrtc.so.13
            -L$<TARGET_FILE_DIR:sim_cuda> -l:libcuda.so.1
            -Xlinker --enable-new-dtags,-rpath,${VRAMTRACE_NVCC}/lib
        DEPENDS ${name}.cu check.h compile sim_cuda)
    add_custom_target(scenario_${file} ALL DEPENDS ${program})
endfunction()

foreach(name best_fit compiles dropout every_allocation workload)
    add_scenario(${name} ${name})
endforeach()
add_scenario(compiles nvrtc -DWITH_NVRTC)
add_scenario(best_fit libbest_fit.so -shared -Xcompiler -fPIC)

# The analyzer knows a pool by its library's name.
add_library(onnxruntime_arena MODULE arena.c)
target_link_libraries(onnxruntime_arena PRIVATE cuda_headers sim_cuda)
