add_library(idle_tool MODULE idle_tool.c)
target_link_libraries(idle_tool PRIVATE tracer_parts)
target_link_options(idle_tool PRIVATE -Wl,--exclude-libs,ALL)

add_library(c10_cuda_bare MODULE bare_pool.c)
target_link_libraries(c10_cuda_bare PRIVATE cuda_headers sim_cuda)

add_executable(decode_only decode_only.c)
target_link_libraries(decode_only PRIVATE schema)
