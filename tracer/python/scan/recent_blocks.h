// The addresses of live blocks, as many as a small table holds. For any thread.
#pragma once

#include <stdbool.h>
#include <stdint.h>

void recent_blocks_add(uint64_t address);
void recent_blocks_remove(uint64_t address);
// It may miss one, but never has a block that was freed.
bool recent_blocks_have(uint64_t address);
