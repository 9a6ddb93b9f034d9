// Keeps made-up handles from NVIDIA's own libraries, which supply every function that is not
// simulated. Such a function is refused by name if its first argument is one of these handles.
#pragma once

#include <stddef.h>

// Zeroed. It also puts the guard in front of the imports of every module that is loaded by now.
void *sim_handle_create(size_t size);
void sim_handle_destroy(void *handle);

// What to call in place of a library's own function.
void *sim_guarded(const char *name, void *function);
