// Stands in for every server outside the job. It makes an HTTP request that only reads in the job's
// name, and refuses all else. A server hears nothing until such a request has come whole.
#pragma once

#include "analyzer/sandbox/network/address.h"

// The port on loopback that stands for that server; or a negative errno.
int proxy_port_for(struct endpoint server);
