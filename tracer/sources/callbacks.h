// Our subscription to CUPTI, and the dispatch of its callbacks.
#pragma once

// If CUPTI cannot be had, says why and leaves the other sources to carry on.
void callbacks_start(void);
