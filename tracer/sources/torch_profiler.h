// torch.profiler in the same process. Unless both sides use CUPTI 13.3's calls for sharing, only
// one can have the activity records, and the job comes first.
#pragma once

#include <stdbool.h>

// Whether PyTorch is loaded, and built on the calls that cannot share.
bool torch_profiler_cannot_share(void);

// Arranges to give the records up cleanly when the profiler starts. Otherwise CUPTI would go on
// filling our buffers with its records, and it would lose them.
void torch_profiler_give_way(void);
