// Kernels whose argument sizes the cubin tests know.
template <int BYTES> struct Bytes { long words[BYTES / 8]; };

#ifdef NAMESAKE
extern "C" __global__ void mixed(float *values, int count) {}
#else
extern "C" __global__ void mixed(char tag, float *values, short count, Bytes<24> shape) {}
extern "C" __global__ void large(int count, Bytes<20000> table) {}
extern "C" __global__ void none() {}
#endif
