// Handles of libraries that are not simulated, which some frameworks make whether or not they use.
#include "simulator/math/library.h"

OPAQUE_HANDLE(cusolverDnCreate, cusolverDnDestroy)
OPAQUE_HANDLE(cusparseCreate, cusparseDestroy)
INERT(cusolverDnSetStream)
INERT(cusparseSetStream)
