// Entry points that change nothing on a device that computes nothing, and logs no error.
#define INERT(name) \
    int name(void) { \
        return 0; \
    }

INERT(cuLogsRegisterCallback)
INERT(cuLogsUnregisterCallback)
INERT(cuMulticastAddDevice)
INERT(cuMulticastBindAddr)
INERT(cuMulticastBindMem)
INERT(cuMulticastUnbind)
INERT(cuTensorMapEncodeIm2col)
INERT(cuTensorMapEncodeIm2colWide)
INERT(cuTensorMapEncodeTiled)
INERT(cuTensorMapReplaceAddress)
