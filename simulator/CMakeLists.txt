# NVIDIA's interfaces fix these functions' parameters, most of which a simulator ignores.
add_compile_options(-Wno-unused-parameter -Wno-deprecated-declarations)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/sim)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_INSTALL_RPATH $ORIGIN)
set(cuda ${VRAMTRACE_CUDA})

# simulated_library(TARGET FILE SOURCES...). Programs ask for symbols under a version that is
# named after the library's file.
function(simulated_library target file)
    add_library(${target} SHARED ${ARGN})
    set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file})
    target_link_libraries(${target} PRIVATE pthread dl)
    target_include_directories(${target} SYSTEM PRIVATE ${cuda}/include)
    target_link_options(${target} PRIVATE -Wl,-Bsymbolic-functions,--exclude-libs,ALL,-z,defs)
    if(NOT target STREQUAL sim_cuda)
        target_link_libraries(${target} PRIVATE sim_cuda)
    endif()
    if(file MATCHES "cudart|cupti")
        target_link_options(${target} PRIVATE -Wl,--default-symver)
    endif()
endfunction()

function(add_unsupported target header pattern)
    file(READ ${cuda}/include/${header} text)
    string(REGEX MATCHALL "${pattern}" rows "${text}")
    list(TRANSFORM rows REPLACE "^.*[ \n(]([A-Za-z0-9_]+)$" "UNSUPPORTED(\\1)")
    list(REMOVE_DUPLICATES rows)
    list(JOIN rows "\n" rows)
    set(answer ${target}_unsupported)
    configure_file(unsupported.c.in ${answer}.c @ONLY)
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${answer}.c)
endfunction()

simulated_library(sim_cuda libcuda.so.1
    calibration.c settings.c math/guard.c
    driver/address_space.c driver/blocks.c driver/accounting.c driver/calls.c driver/containers.c
    driver/contents.c driver/context.c driver/device.c driver/errors.c driver/function.c
    driver/graph.c driver/image.c driver/inert.c driver/init.c driver/launch.c driver/link.c
    driver/memory.c driver/module.c driver/pool.c driver/ptx.c driver/stream.c driver/transfer.c
    driver/virtual_memory.c)
target_link_libraries(sim_cuda PRIVATE ${ZSTD_ARCHIVE} ${LZ4_ARCHIVE})
add_unsupported(sim_cuda cuda.h "CUDAAPI[ \n]cu[A-Za-z0-9_]+|[ (]cu[A-Z][A-Za-z0-9]+_v[0-9]")

# All the runtimes are loaded; a program's symbol versions pick one.
function(simulated_runtime major file cuda)
    simulated_library(sim_cudart${major} ${file}
        runtime/device.c runtime/inert.c runtime/launch.c runtime/memory.c runtime/registry.c
        runtime/stream.c runtime/transfer.c)
    add_unsupported(sim_cudart${major} cuda_runtime_api.h
        "CUDARTAPI cuda[A-Za-z0-9_]+|[ (]cuda[A-Z][A-Za-z0-9]+_v[0-9]")
    target_compile_definitions(sim_cudart${major} PRIVATE RUNTIME_MAJOR=${major})
    # CUDA 12's wheels keep crt/ with the compiler.
    target_compile_options(sim_cudart${major} PRIVATE -idirafter ${VRAMTRACE_CUDA}/include)
endfunction()

find_environment(VRAMTRACE_CUDA_12 cuda-12.9)
simulated_runtime(13 libcudart.so.13 ${VRAMTRACE_CUDA})
simulated_runtime(12 libcudart.so.12 ${VRAMTRACE_CUDA_12})
simulated_runtime(11 libcudart.so.11.0 ${VRAMTRACE_CUDA_12})
simulated_library(sim_cupti libcupti.so.13
    cupti/activity.c cupti/callbacks.c cupti/queries.c cupti/records.c)
simulated_library(sim_nvml libnvidia-ml.so.1 nvml.c)

# These stand in front of the real libraries, which still load and supply all other symbols.
simulated_library(sim_cublas libcublas.sim.so math/library.c math/cublas.c math/idle_handles.c)
simulated_library(sim_cudnn libcudnn.sim.so
    math/library.c math/convolution.c math/cudnn.c math/cudnn_backend.c math/cudnn_rnn.c)
simulated_library(sim_cufft libcufft.sim.so math/library.c math/cufft.c)
simulated_library(sim_curand libcurand.sim.so math/library.c math/curand.c)
simulated_library(sim_nccl libnccl.sim.so math/library.c math/nccl.c)
simulated_library(sim_lookup liblookup.sim.so math/lookup.c)

set(preloaded sim_cuda sim_cudart13 sim_cudart12 sim_cudart11 sim_cupti sim_nvml
    sim_cublas sim_cudnn sim_cufft sim_curand sim_nccl sim_lookup)
list(TRANSFORM preloaded REPLACE ".+" "$<TARGET_FILE_NAME:\\0>" OUTPUT_VARIABLE files)
list(JOIN files ":" files)

set(SIMULATED_LIBRARIES ${preloaded} PARENT_SCOPE)

file(GLOB_RECURSE data CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} cards/*.txt python/*.py)
foreach(file ${data})
    configure_file(${file} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${file} COPYONLY)
endforeach()

add_executable(simgpu launcher.c calibration.c cards.c ${PROJECT_SOURCE_DIR}/schema/quantities.c)
target_link_libraries(simgpu PRIVATE cuda_headers)
target_compile_definitions(simgpu PRIVATE PRELOADED_LIBRARIES="${files}")
add_dependencies(simgpu ${preloaded})
