# Libraries are linked statically, so that the tracer and the analyzer can be copied to a machine
# that has none of them. Those that this machine lacks are unpacked into the build, with no root.
set(unpacked ${CMAKE_BINARY_DIR}/packages)
execute_process(COMMAND ${PROJECT_SOURCE_DIR}/tools/setup --into ${unpacked})
list(APPEND CMAKE_PREFIX_PATH ${unpacked}/usr)
if(EXISTS ${unpacked}/usr/include)
    include_directories(SYSTEM ${unpacked}/usr/include)
endif()

function(find_archive variable name package)
    execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=lib${name}.a
        OUTPUT_VARIABLE from_compiler OUTPUT_STRIP_TRAILING_WHITESPACE)
    get_filename_component(compiler_folder "${from_compiler}" DIRECTORY)
    find_library(${variable} lib${name}.a HINTS ${compiler_folder})
    if(NOT ${variable})
        message(FATAL_ERROR "lib${name}.a is missing. Install ${package}, or run tools/setup.")
    endif()
endfunction()

find_archive(SQLITE3_ARCHIVE sqlite3 libsqlite3-dev)
find_archive(ZSTD_ARCHIVE zstd libzstd-dev)
find_archive(ZLIB_ARCHIVE z zlib1g-dev)
find_archive(LIBARCHIVE_ARCHIVE archive libarchive-dev)
find_archive(BZ2_ARCHIVE bz2 libbz2-dev)
find_archive(LZMA_ARCHIVE lzma liblzma-dev)
find_archive(NETTLE_ARCHIVE nettle nettle-dev)
find_archive(ICUI18N_ARCHIVE icui18n libicu-dev)
find_archive(ICUUC_ARCHIVE icuuc libicu-dev)
find_archive(YAJL_ARCHIVE yajl_s libyajl-dev)
find_archive(EVENT_ARCHIVE event libevent-dev)
find_archive(STDCXX_ARCHIVE stdc++ g++)

find_file(VRAMTRACE_D3 d3.min.js PATH_SUFFIXES share/nodejs/d3/dist lib/nodejs/d3/dist
    PATHS ${unpacked}/usr /usr)
get_filename_component(d3_folder "${VRAMTRACE_D3}" DIRECTORY)
find_file(VRAMTRACE_D3_LICENCE NAMES LICENSE copyright NO_DEFAULT_PATH
    PATHS ${d3_folder}/.. ${d3_folder}/../../../doc/node-d3 /usr/share/doc/node-d3)
if(NOT VRAMTRACE_D3 OR NOT VRAMTRACE_D3_LICENCE)
    message(FATAL_ERROR "D3 5 is missing. Install node-d3, run tools/setup, or give the path of "
        "its package's dist/d3.min.js: -DVRAMTRACE_D3=...")
endif()

# Sets VARIABLE to the path that `tools/env NAME` prints, unless the user has set it.
function(find_environment variable name)
    if(NOT ${variable})
        execute_process(COMMAND ${PROJECT_SOURCE_DIR}/tools/env ${name}
            OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
        if(failed)
            message(FATAL_ERROR "tools/env ${name} failed. Or give the path: -D${variable}=...")
        endif()
        set(${variable} ${path} PARENT_SCOPE)
    endif()
endfunction()

if(VRAMTRACE_SIMGPU)
    find_archive(LZ4_ARCHIVE lz4 liblz4-dev)
    find_archive(SECCOMP_ARCHIVE seccomp libseccomp-dev)
    find_archive(SSL_ARCHIVE ssl libssl-dev)
    find_archive(CRYPTO_ARCHIVE crypto libssl-dev)
endif()
if(VRAMTRACE_TRACER)
    find_archive(BACKTRACE_ARCHIVE backtrace gcc)
    if(SKBUILD)
        find_path(VRAMTRACE_CUDA include/cupti.h PATHS ${CMAKE_PREFIX_PATH}
            PATH_SUFFIXES nvidia/cu13 NO_DEFAULT_PATH)
    endif()
    find_environment(VRAMTRACE_CUDA cuda)
    add_library(cuda_headers INTERFACE)
    target_include_directories(cuda_headers SYSTEM INTERFACE ${VRAMTRACE_CUDA}/include)
endif()

# The C library comes from the sysroot, and the others from this machine.
if(VRAMTRACE_SYSROOT)
    add_compile_options(--sysroot=${VRAMTRACE_SYSROOT} -idirafter/usr/include)
    add_link_options(--sysroot=${VRAMTRACE_SYSROOT} -B${VRAMTRACE_SYSROOT}/usr/lib64
        -L${VRAMTRACE_SYSROOT}/usr/lib64 -L${VRAMTRACE_SYSROOT}/lib64)
    add_library(old_glibc STATIC cmake/old_glibc.c)
    target_compile_options(old_glibc PRIVATE -fvisibility=hidden)
endif()
