// Where libtracer.so and simgpu are: beside the analyzer, or in lib/vramtrace of the same prefix.
#pragma once

#include <limits.h>

#include "schema/error.h"

bool own_file_find(const char *name, char path[PATH_MAX], struct error *error);
