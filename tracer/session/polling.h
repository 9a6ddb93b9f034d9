// What the monitor thread does: it attaches hooks to new libraries, samples NVML and the
// frameworks' pools, and flushes CUPTI.
#pragma once

void polling_run(void);
