// The functions of CPython's C API that the tracer needs, looked up in the job so that
// one binary serves every version and no Python is needed to build it.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct python_object python_object;

// PyMethodDef, for a function that takes a tuple of arguments.
struct python_method {
    const char *name;
    python_object *(*call)(python_object *self, python_object *arguments);
    int flags;
    const char *documentation;
};

enum {
    PYTHON_VARARGS = 1,     // METH_VARARGS
    PYTHON_FILE_INPUT = 257 // Py_file_input
};

#define PYTHON_FUNCTIONS(X) \
    X(int, Py_IsInitialized, void) \
    X(int, Py_AddPendingCall, int (*)(void *), void *) \
    X(void, Py_IncRef, python_object *) \
    X(void, Py_DecRef, python_object *) \
    X(python_object *, Py_BuildValue, const char *, ...) \
    X(int, PyArg_ParseTuple, python_object *, const char *, ...) \
    X(python_object *, Py_CompileString, const char *, const char *, int) \
    X(python_object *, PyImport_AddModule, const char *) \
    X(python_object *, PyImport_ExecCodeModule, const char *, python_object *) \
    X(int, PyModule_AddFunctions, python_object *, struct python_method *) \
    X(python_object *, PyObject_CallMethod, python_object *, const char *, const char *, ...) \
    X(python_object *, PyImport_GetModuleDict, void) \
    X(int, PyDict_Next, python_object *, ssize_t *, python_object **, python_object **) \
    X(python_object *, PyTuple_GetItem, python_object *, ssize_t) \
    X(python_object *, PyFunction_GetCode, python_object *) \
    X(python_object *, PyFunction_GetClosure, python_object *) \
    X(unsigned long long, PyLong_AsUnsignedLongLongMask, python_object *) \
    X(int, PyType_IsSubtype, python_object *, python_object *) \
    X(void *, PyInterpreterState_Main, void) \
    X(void *, PyInterpreterState_ThreadHead, void *) \
    X(void *, PyThreadState_Next, void *) \
    X(int, PyGILState_Ensure, void) \
    X(void, PyGILState_Release, int) \
    X(void *, PyEval_SaveThread, void) \
    X(void, PyEval_RestoreThread, void *) \
    X(void, PyErr_GetExcInfo, python_object **, python_object **, python_object **) \
    X(int, PyErr_ExceptionMatches, python_object *) \
    X(void, PyErr_Clear, void)

#define PYTHON_VARIABLES(X) \
    X(python_object, PyType_Type) \
    X(python_object, PyModule_Type) \
    X(python_object *, PyExc_AttributeError) \
    X(python_object *, PyExc_ImportError) \
    X(python_object *, PyExc_MemoryError) \
    X(python_object *, PyExc_RecursionError) \
    X(python_object *, PyExc_SyntaxError) \
    X(python_object *, PyExc_TypeError)

struct python_api {
#define X(Result, name, ...) Result (*name)(__VA_ARGS__);
    PYTHON_FUNCTIONS(X)
#undef X
#define X(Type, name) Type *name;
    PYTHON_VARIABLES(X)
#undef X
};

extern struct python_api py;

// False in a process with no Python 3.
bool python_api_bind(void);
