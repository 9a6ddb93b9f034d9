# Cross-compiles for aarch64 on Debian or Ubuntu. tools/aarch64 unpacks the libraries, and names their
# folder in VRAMTRACE_AARCH64_ROOT.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_FIND_ROOT_PATH $ENV{VRAMTRACE_AARCH64_ROOT} /usr/lib/gcc-cross)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
set(CMAKE_C_FLAGS_INIT "-idirafter /usr/include")
set(CMAKE_EXE_LINKER_FLAGS_INIT
    "-Wl,-rpath-link,$ENV{VRAMTRACE_AARCH64_ROOT}/usr/lib/aarch64-linux-gnu:$ENV{VRAMTRACE_AARCH64_ROOT}/lib/aarch64-linux-gnu")
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64-static -L $ENV{VRAMTRACE_AARCH64_ROOT})
