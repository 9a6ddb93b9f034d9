// How a source records the blocks inside a pool other than PyTorch's.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// With address 0, a request that failed for good.
void pool_record_block(uint32_t device, uint64_t address, uint64_t bytes);
// Before the pool can hand the address out again.
void pool_record_release(uint64_t address);

// While this is on, whatever the thread takes from the driver is a segment of the pool.
void pool_set_growing(bool is_growing);
bool pool_is_growing(void);
