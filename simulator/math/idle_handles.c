// Handles of libraries that are not simulated, which some frameworks make whether or not they use.
#include "simulator/math/library.h"

OPAQUE_DESCRIPTOR(cusolverDnCreate, cusolverDnDestroy)
OPAQUE_DESCRIPTOR(cusparseCreate, cusparseDestroy)
INERT(cusolverDnSetStream)
INERT(cusparseSetStream)
