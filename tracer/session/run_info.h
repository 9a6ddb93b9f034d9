// What the trace says of the run as a whole: the command, the host, the time.
#pragma once

void run_info_record(void);
