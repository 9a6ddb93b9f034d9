// A socket's address, of any family.
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/un.h>

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
        struct sockaddr_storage room; // so that a path of full length still ends with a zero
    };
    socklen_t size;
};

// An IP address and a port. IPv4's addresses are mapped into IPv6's.
struct endpoint {
    struct in6_addr host;
    unsigned port;
};

struct endpoint endpoint_of(const struct address *address);
struct endpoint endpoint_of_v4(struct in_addr host, unsigned port);
// For a socket of that family. With AF_UNSPEC, the host's own.
struct address address_of(struct endpoint endpoint, int family);
struct endpoint endpoint_on_loopback(struct endpoint like, unsigned port);

bool endpoint_is_wildcard(struct endpoint endpoint);
bool endpoint_is_on_this_machine(struct endpoint endpoint);
bool endpoints_are_equal(struct endpoint a, struct endpoint b);

struct host_name {
    char text[256];
};
struct host_name endpoint_host(struct endpoint endpoint);
