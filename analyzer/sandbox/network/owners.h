// Whose the machine's sockets are, from the kernel's lists in /proc/net.
#pragma once

#include <sys/types.h>

#include "analyzer/sandbox/network/address.h"

enum owner {
    OWNER_NONE,
    OWNER_JOB,
    OWNER_OUTSIDER
};

void owners_add_to_job(ino_t socket);

// Of what would receive a connection or a datagram at an address of this machine.
enum owner owner_of_port(struct endpoint endpoint, bool is_tcp);
// Of the socket at that end of a TCP connection on this machine.
enum owner owner_of_connection(struct endpoint from, struct endpoint to);
// Of a Unix socket with no file.
enum owner owner_of_abstract_name(const struct address *address);
