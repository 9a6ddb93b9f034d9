# Everything but the command line, so that the unit tests can link it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.c)
file(GLOB_RECURSE sandbox_sources CONFIGURE_DEPENDS sandbox/*.c)
list(REMOVE_ITEM sources ${cli_sources} ${sandbox_sources})
add_library(analyzer_parts STATIC ${sources})
embed(analyzer_parts TABLES_SQL output/export/tables.sql)
file(GLOB page_files CONFIGURE_DEPENDS output/html/assets/*)
foreach(file ${page_files})
    get_filename_component(name ${file} NAME)
    string(MAKE_C_IDENTIFIER PAGE_${name} symbol)
    embed(analyzer_parts ${symbol} ${file})
endforeach()
embed(analyzer_parts D3_SCRIPT ${VRAMTRACE_D3})
embed(analyzer_parts D3_LICENCE ${VRAMTRACE_D3_LICENCE})
target_link_libraries(analyzer_parts PUBLIC schema ${YAJL_ARCHIVE} ${LIBARCHIVE_ARCHIVE}
    ${BZ2_ARCHIVE} ${LZMA_ARCHIVE} ${NETTLE_ARCHIVE} ${ZLIB_ARCHIVE} ${ZSTD_ARCHIVE}
    ${ICUI18N_ARCHIVE} ${ICUUC_ARCHIVE} ${STDCXX_ARCHIVE})
# stb_ds shifts bytes into an int's sign bit, and runs past a last array; GCC and Clang define both.
set_source_files_properties(base/containers.c
    PROPERTIES COMPILE_OPTIONS -fno-sanitize=shift,bounds)

add_executable(analyzer ${cli_sources})
embed(analyzer DESCRIBE_PYTHON_PY cli/machine/describe_python.py)
embed(analyzer SITECUSTOMIZE_PY cli/machine/sitecustomize.py)
embed(analyzer COMPLETION_BASH cli/commands/completion.bash)
target_link_libraries(analyzer PRIVATE analyzer_parts ${EVENT_ARCHIVE} -Wl,--gc-sections
    -static-libgcc)

if(VRAMTRACE_SIMGPU)
    add_executable(sandbox ${sandbox_sources} base/containers.c base/text.c)
    target_link_libraries(sandbox PRIVATE schema ${SECCOMP_ARCHIVE} ${SSL_ARCHIVE} ${CRYPTO_ARCHIVE}
        ${ZLIB_ARCHIVE} ${ZSTD_ARCHIVE} -Wl,--gc-sections)
    # Debian keeps one of OpenSSL's headers in a folder for each architecture.
    get_filename_component(ssl_folder ${SSL_ARCHIVE} DIRECTORY)
    target_compile_options(sandbox PRIVATE
        -idirafter${ssl_folder}/../../include/${CMAKE_LIBRARY_ARCHITECTURE})
endif()

# The engine is many small files, which every event passes through.
include(CheckIPOSupported)
check_ipo_supported(RESULT has_lto)
if(has_lto AND NOT VRAMTRACE_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    set_target_properties(analyzer analyzer_parts PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
endif()
