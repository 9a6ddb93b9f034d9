# Everything but the entry point, so that the unit tests can link it.
add_library(tracer_parts OBJECT
    catalog.c descriptors.c failure.c imports.c modules.c monitor.c output.c queue.c recorder.c
    run_info.c session.c settings.c table.c warn.c worker.c writer.c
    fold/budget.c fold/plan.c fold/rewrite.c fold/stretch.c
    python/api.c python/helper.c python/native.c python/scan_schedule.c
    python/scan/collector.c python/scan/found_blocks.c python/scan/frameworks.c
    python/scan/heap_walk.c python/scan/holders.c python/scan/layers.c python/scan/objects.c
    python/scan/paths.c python/scan/peek.c python/scan/roots.c python/scan/scan.c
    python/scan/scratch.c python/scan/torch_objects.c
    sources/activity.c sources/arguments.c sources/callbacks.c sources/compiles.c
    sources/contexts.c sources/cubin.c sources/cupti_api.c sources/cupti_search.c sources/devices.c
    sources/doors.c sources/exits.c
    sources/graph_calls.c sources/host_memory.c sources/kernel_layouts.c
    sources/launch_calls.c sources/library_handles.c sources/locations.c
    sources/marks.c sources/measured_calls.c
    sources/memory_calls.c sources/mindspore.c sources/module_calls.c sources/nvml.c
    sources/nvrtc.c sources/nvtx.c sources/nvtx_memory.c sources/object_calls.c sources/pools.c
    sources/readings.c sources/torch_pool.c sources/torch_profiler.c sources/transfer_calls.c
    stacks/cpython.c stacks/code_lines.c stacks/python.c stacks/source_line.c stacks/stack.c
    stacks/symbols.c)
file(GLOB helper_modules CONFIGURE_DEPENDS python/_vramtrace/[a-z]*.py)
foreach(module ${helper_modules})
    get_filename_component(name ${module} NAME_WE)
    embed(tracer_parts HELPER_${name} ${module})
endforeach()
# MindSpore's exceptions pass through our frames, and must run their clean-up.
set_source_files_properties(sources/mindspore.c PROPERTIES COMPILE_OPTIONS -fexceptions)
target_compile_definitions(tracer_parts PRIVATE XXH_INLINE_ALL)
target_compile_options(tracer_parts PRIVATE -fvisibility=hidden)
target_link_libraries(tracer_parts PUBLIC schema cuda_headers ${BACKTRACE_ARCHIVE})
target_link_options(tracer_parts INTERFACE -Wl,--wrap=dl_iterate_phdr)

add_library(tracer SHARED injection.c)
target_link_libraries(tracer PRIVATE tracer_parts)
# nodelete: our threads and hooks outlive any dlclose. now: no lazy binding inside a callback.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/libtracer.map)
target_link_options(tracer PRIVATE -Wl,--version-script=${exports},-z,defs,-z,nodelete,-z,now)
set_target_properties(tracer PROPERTIES LINK_DEPENDS ${exports})
