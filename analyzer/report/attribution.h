// The backward pass and the optimizer make their blocks outside any layer's call. Those that go
// with a parameter are as large as it is, and come in the order of the parameters, or its reverse.
#pragma once

#include "analyzer/engine/summary/summary.h"

// Sorts an stb_ds array by birth, and gives those blocks their layers. What only looked like a
// gradient, since it outlasted its pass, gets another role.
void attribute_to_parameters(struct block *blocks);
