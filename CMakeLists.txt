cmake_minimum_required(VERSION 3.18)
project(vramtrace VERSION 0.1.0 LANGUAGES C)

option(VRAMTRACE_TESTS "Build the tests and scenarios; needs Criterion and fetches nvcc" OFF)
option(VRAMTRACE_SANITIZE "Build with ASan and UBSan, for the unit tests" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})

add_compile_definitions(_GNU_SOURCE VRAMTRACE_VERSION="${PROJECT_VERSION}")
# Messages are cut to their buffers on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Werror -Wno-format-truncation)
include_directories(${PROJECT_SOURCE_DIR})
if(VRAMTRACE_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
    add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/dependencies.cmake)
include(cmake/embed.cmake)

# The programs take the names build/analyzer and build/simgpu, so objects go under build/parts.
add_subdirectory(schema parts/schema)
add_subdirectory(tracer parts/tracer)
add_subdirectory(analyzer parts/analyzer)
add_subdirectory(tools/simgpu parts/simgpu)
add_subdirectory(tests/scenarios parts/scenarios)
if(VRAMTRACE_TESTS)
    add_subdirectory(tests parts/tests)
    add_subdirectory(tools/benchmarks parts/benchmarks)
    add_subdirectory(tools/hardware parts/hardware)
endif()
