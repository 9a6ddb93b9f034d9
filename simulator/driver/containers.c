// The one copy of stb_ds, for all the simulated libraries.
#define STB_DS_IMPLEMENTATION
#include <stb/stb_ds.h>
