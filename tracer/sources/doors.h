// A door is a place in a framework's native code where we can listen. Each is tried once on each
// module that it is meant for, however late that module is loaded.
#pragma once

// Does nothing unless a library has been loaded since the last call. For any thread.
void doors_open(void);
