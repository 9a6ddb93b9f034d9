file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(schema STATIC ${sources})
embed(schema SCHEMA_SQL schema.sql)
target_link_libraries(schema PUBLIC ${SQLITE3_ARCHIVE} ${ZSTD_ARCHIVE} $<TARGET_NAME_IF_EXISTS:old_glibc>
    m dl pthread)
