// Where what the job sends to an IP address really goes.
#pragma once

#include "analyzer/sandbox/network/address.h"

// These may change the address. 0, or a negative errno.
int route_connection(struct address *address);
int route_datagram(struct address *address, bool is_sent);
