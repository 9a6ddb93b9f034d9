# Without an RPATH these find NVIDIA's libraries, or under simgpu the simulated ones.
set(CMAKE_SKIP_BUILD_RPATH ON)

add_library(probe MODULE probe.c)
target_link_libraries(probe PRIVATE tracer_parts)
target_link_options(probe PRIVATE -Wl,--exclude-libs,ALL)

foreach(name calibrate nvml_delay)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE tracer_parts sim_cuda sim_nvml)
endforeach()
