// Unix sockets. A path to a copy may be too long for one, so the job's sockets really have abstract
// names, and their files only stand for them.
#pragma once

#include "analyzer/sandbox/base/tracee.h"
#include "analyzer/sandbox/network/address.h"

// These may change the address. 0, or a negative errno.
int unix_socket_bind(const struct tracee *tracee, struct address *address);
int unix_socket_route(const struct tracee *tracee, struct address *address);
// Changes a name of ours back to the path that the job gave. False if it is not one.
bool unix_socket_restore(struct address *address);
