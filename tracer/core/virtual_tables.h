// The virtual functions of a class that its module does not export, by the symbol table in its
// file.
#pragma once

#include <stddef.h>

#include "tracer/core/modules.h"

// Sets each of `slots` to the place in `table` of the function with that symbol. False unless the
// file has the table, and the table in memory has them all.
bool virtual_table_find(const struct module *module, const char *table,
                        const char *const *functions, size_t count, void ***slots);
