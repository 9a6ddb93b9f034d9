// TLS at both ends of the proxy. To see that a request only reads, the proxy must decrypt it, so
// the job trusts an authority that exists for this run alone. Its key is never written down.
#pragma once

#include <openssl/bio.h>

#include "analyzer/sandbox/network/address.h"

bool tls_init(void);
// In the job: has its libraries trust our authority.
void tls_set_variables(void);

// Each puts TLS on top of a connection, and is false if the handshake fails. `host` becomes the one
// that the job names, if it names one.
bool tls_accept(BIO **connection, struct host_name *host);
// It trusts what the job would have trusted.
bool tls_connect(BIO **connection, const char *host);
