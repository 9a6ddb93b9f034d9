#include "analyzer/sandbox/network/address.h"

#include <arpa/inet.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

struct endpoint endpoint_of_v4(struct in_addr host, unsigned port) {
    struct endpoint endpoint = {.port = port};
    endpoint.host.s6_addr16[5] = UINT16_MAX;
    endpoint.host.s6_addr32[3] = host.s_addr;
    return endpoint;
}

struct endpoint endpoint_of(const struct address *address) {
    return address->any.sa_family == AF_INET6
               ? (struct endpoint){address->v6.sin6_addr, ntohs(address->v6.sin6_port)}
               : endpoint_of_v4(address->v4.sin_addr, ntohs(address->v4.sin_port));
}

static bool is_v4(const struct endpoint *endpoint) {
    return IN6_IS_ADDR_V4MAPPED(&endpoint->host);
}

struct address address_of(struct endpoint endpoint, int family) {
    in_port_t port = htons((uint16_t)endpoint.port);
    if (family == AF_INET6 || !is_v4(&endpoint))
        return (struct address){.v6 = {AF_INET6, port, .sin6_addr = endpoint.host},
                                .size = sizeof(struct sockaddr_in6)};
    return (struct address){.v4 = {AF_INET, port, .sin_addr = {endpoint.host.s6_addr32[3]}},
                            .size = sizeof(struct sockaddr_in)};
}

struct endpoint endpoint_on_loopback(struct endpoint like, unsigned port) {
    return is_v4(&like) ? endpoint_of_v4((struct in_addr){htonl(INADDR_LOOPBACK)}, port)
                        : (struct endpoint){in6addr_loopback, port};
}

bool endpoint_is_wildcard(struct endpoint endpoint) {
    return is_v4(&endpoint) ? !endpoint.host.s6_addr32[3] : IN6_IS_ADDR_UNSPECIFIED(&endpoint.host);
}

// The kernel sends from that same address, or over loopback. A multicast or broadcast does neither.
bool endpoint_is_on_this_machine(struct endpoint endpoint) {
    endpoint.port = 1;
    struct address address = address_of(endpoint, AF_UNSPEC);
    int probe = socket(address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    bool has_route = connect(probe, &address.any, address.size) == 0 &&
                     getsockname(probe, &address.any, &address.size) == 0;
    close(probe);
    struct endpoint source = endpoint_of(&address);
    source.port = 1;
    return has_route && (endpoints_are_equal(source, endpoint) ||
                         endpoints_are_equal(source, endpoint_on_loopback(source, 1)));
}

bool endpoints_are_equal(struct endpoint a, struct endpoint b) {
    return a.port == b.port && IN6_ARE_ADDR_EQUAL(&a.host, &b.host);
}

struct host_name endpoint_host(struct endpoint endpoint) {
    struct host_name name = {""};
    if (is_v4(&endpoint))
        inet_ntop(AF_INET, &endpoint.host.s6_addr32[3], name.text, sizeof name.text);
    else
        inet_ntop(AF_INET6, &endpoint.host, name.text, sizeof name.text);
    return name;
}
