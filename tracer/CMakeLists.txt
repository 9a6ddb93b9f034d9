# Everything but the entry point, so that the unit tests can link it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/injection.c$")
add_library(tracer_parts OBJECT ${sources})
file(GLOB helper_modules CONFIGURE_DEPENDS python/_vramtrace/[a-z]*.py sources/frameworks/*.py)
foreach(module ${helper_modules})
    get_filename_component(name ${module} NAME_WE)
    embed(tracer_parts HELPER_${name} ${module})
endforeach()
# A framework's exceptions pass through our frames, and must run their clean-up.
list(FILTER sources INCLUDE REGEX "/sources/frameworks/")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -fexceptions)
target_compile_definitions(tracer_parts PRIVATE XXH_INLINE_ALL)
target_compile_options(tracer_parts PRIVATE -fvisibility=hidden)
# An event is cleared on every call, and `rep stos` is slow to start.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_compile_options(tracer_parts PRIVATE
        -mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign)
endif()
target_link_libraries(tracer_parts PUBLIC schema cuda_headers ${BACKTRACE_ARCHIVE})
target_link_options(tracer_parts INTERFACE -Wl,--wrap=dl_iterate_phdr)

add_library(tracer SHARED session/injection.c)
target_link_libraries(tracer PRIVATE tracer_parts)
# nodelete: our threads and hooks outlive any dlclose. now: no lazy binding inside a callback.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/session/libtracer.map)
target_link_options(tracer PRIVATE -Wl,--version-script=${exports},-z,defs,-z,nodelete,-z,now)
set_target_properties(tracer PROPERTIES LINK_DEPENDS ${exports})
