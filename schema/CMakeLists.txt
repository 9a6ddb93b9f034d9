add_library(schema STATIC
    chunk_decoder.c
    chunk_encoder.c
    error.c
    file_names.c
    quantities.c
    stale_readers.c trace_copy.c
    trace_identity.c
    trace_reader.c
    trace_writer.c)
embed(schema SCHEMA_SQL schema.sql)
target_link_libraries(schema PUBLIC ${SQLITE3_ARCHIVE} ${ZSTD_ARCHIVE} $<TARGET_NAME_IF_EXISTS:old_glibc>
    m dl pthread)
