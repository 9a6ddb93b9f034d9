# What `cmake --install`, the .deb and the wheel hold, and where.
if(SKBUILD)
    set(programs vramtrace)
    set(libraries vramtrace)
    set(headers vramtrace/include)
    set(data ${SKBUILD_DATA_DIR}/share)
    set(licences ${SKBUILD_METADATA_DIR}/licences)
else()
    set(programs bin)
    set(libraries lib/vramtrace)
    set(headers include)
    set(data share)
    set(licences share/doc/vramtrace/licences)
    file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/links)
    file(CREATE_LINK analyzer ${CMAKE_BINARY_DIR}/links/vramtrace SYMBOLIC)
    install(FILES ${CMAKE_BINARY_DIR}/links/vramtrace DESTINATION ${programs})
    install(FILES CHANGELOG.md LICENSE NOTICE README.md DESTINATION share/doc/vramtrace)
    install(DIRECTORY docs DESTINATION share/doc/vramtrace)
    install(DIRECTORY python/vramtrace DESTINATION lib/python3/dist-packages
        PATTERN __pycache__ EXCLUDE)
endif()

install(TARGETS analyzer DESTINATION ${programs})
install(DIRECTORY monitoring DESTINATION ${data}/vramtrace)
if(VRAMTRACE_TRACER)
    install(TARGETS tracer DESTINATION ${libraries})
    install(FILES include/vramtrace.h DESTINATION ${headers})
endif()
if(VRAMTRACE_SIMGPU)
    install(TARGETS simgpu sandbox DESTINATION ${libraries})
    install(TARGETS ${SIMULATED_LIBRARIES} DESTINATION ${libraries}/sim)
    install(DIRECTORY simulator/cards simulator/python DESTINATION ${libraries}/sim
        PATTERN __pycache__ EXCLUDE)
endif()

add_custom_command(OUTPUT vramtrace.1 vramtrace.bash
    COMMAND analyzer help --man > vramtrace.1
    COMMAND analyzer help --completion > vramtrace.bash
    DEPENDS analyzer)
add_custom_target(manual ALL DEPENDS vramtrace.1 vramtrace.bash)
install(FILES ${CMAKE_BINARY_DIR}/vramtrace.1 DESTINATION ${data}/man/man1)
foreach(name vramtrace analyzer)
    install(FILES ${CMAKE_BINARY_DIR}/vramtrace.bash
        DESTINATION ${data}/bash-completion/completions RENAME ${name})
endforeach()

# The licence of all that is linked in, as its package gives it. gcc's covers libbacktrace too.
string(REGEX MATCH "^[0-9]+" gcc_major ${CMAKE_C_COMPILER_VERSION})
foreach(package libsqlite3-dev libzstd-dev liblz4-dev libxxhash-dev zlib1g-dev libarchive-dev
        libbz2-dev liblzma-dev nettle-dev libicu-dev libevent-dev libyajl-dev libstb-dev libbsd-dev
        libseccomp-dev libssl-dev node-d3 gcc-${gcc_major}-base)
    find_file(${package}_licence copyright NO_DEFAULT_PATH
        PATHS ${unpacked}/usr/share/doc/${package} /usr/share/doc/${package})
    if(${package}_licence)
        file(REAL_PATH ${${package}_licence} text)
        install(FILES ${text} DESTINATION ${licences} RENAME ${package}.txt)
    endif()
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The vramtrace authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Says why a GPU job's memory grows or runs out")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_STRIP_FILES ON)
include(CPack)
