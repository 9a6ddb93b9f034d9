// Answers `analyzer inspect`: a scan for holders, and then a commit.
#pragma once

// On the monitor's thread, which it never holds up.
void inspection_poll(void);
