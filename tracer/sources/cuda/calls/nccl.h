// NCCL takes a communicator's buffers as it is made and as it is first used, partly on threads of
// its own. They are put down to the communicator that the job last named in a call.
#pragma once

// Before each block from the driver.
void nccl_record_communicator(void);
