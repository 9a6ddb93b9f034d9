// torch.profiler in the same process. Unless both sides use CUPTI 13.3's calls for sharing, there
// is one subscription and one receiver of activity records, and the job comes first: the profiler
// gets the records, and its callbacks come through our subscription.
#pragma once

#include <stdbool.h>

#include "tracer/sources/cuda/cupti/cupti_api.h"

// Whether PyTorch is loaded, and built on the calls that cannot share.
bool torch_profiler_cannot_share(void);

// Gets in front of PyTorch's calls of CUPTI.
void torch_profiler_give_way(void);

// Passes on a callback, if the profiler has asked for it.
void torch_profiler_forward(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
