// The system calls that give a socket an address or a peer.
#pragma once

#include "analyzer/sandbox/base/call.h"

// Ends with a row that has no name.
extern const struct call SOCKET_CALLS[];
