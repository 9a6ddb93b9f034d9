// Where libtracer.so is: beside the analyzer, or in lib/vramtrace of the same prefix.
#pragma once

#include <limits.h>

#include "schema/error.h"

bool tracer_find(char path[PATH_MAX], struct error *error);
