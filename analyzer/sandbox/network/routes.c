#include "analyzer/sandbox/network/routes.h"

#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "analyzer/sandbox/base/notes.h"
#include "analyzer/sandbox/network/owners.h"
#include "analyzer/sandbox/network/proxy.h"

static bool is_name_server(struct endpoint endpoint) {
    FILE *file = endpoint.port == NS_DEFAULTPORT ? fopen("/etc/resolv.conf", "re") : NULL;
    bool is_listed = false;
    char line[256];
    char host[64];
    while (file && !is_listed && fgets(line, sizeof line, file)) {
        struct in_addr v4;
        struct endpoint server = {.port = NS_DEFAULTPORT};
        if (sscanf(line, "nameserver %63[0-9a-fA-F.:]", host) != 1)
            continue;
        if (inet_pton(AF_INET, host, &v4) == 1)
            server = endpoint_of_v4(v4, NS_DEFAULTPORT);
        else
            inet_pton(AF_INET6, host, &server.host);
        is_listed = endpoints_are_equal(server, endpoint);
    }
    if (file)
        (void)fclose(file);
    return is_listed;
}

// As the kernel would fail at once, so that a program goes on to a host's next address.
static int check_reachable(struct endpoint endpoint) {
    struct address address = address_of(endpoint, AF_UNSPEC);
    int probe = socket(address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int result = probe >= 0 && connect(probe, &address.any, address.size) == 0 ? 0 : -errno;
    if (probe >= 0)
        close(probe);
    return result;
}

static enum owner owner_at(struct endpoint endpoint, bool is_tcp) {
    return endpoint_is_on_this_machine(endpoint) ? owner_of_port(endpoint, is_tcp) : OWNER_OUTSIDER;
}

int route_connection(struct address *address) {
    struct endpoint wanted = endpoint_of(address);
    enum owner owner = owner_at(wanted, true);
    if (owner == OWNER_JOB || is_name_server(wanted))
        return 0;
    int result = owner == OWNER_NONE ? -ECONNREFUSED : check_reachable(wanted);
    int port = result ?: proxy_port_for(wanted);
    if (port > 0)
        *address = address_of(endpoint_on_loopback(wanted, (unsigned)port), address->any.sa_family);
    return port > 0 ? 0 : port;
}

// Programs connect a UDP socket, and send nothing, to learn their own address. That is let succeed,
// but with port 0, where nothing can listen.
int route_datagram(struct address *address, bool is_sent) {
    struct endpoint wanted = endpoint_of(address);
    enum owner owner = is_name_server(wanted) ? OWNER_JOB : owner_at(wanted, false);
    if (owner == OWNER_JOB || (is_sent && owner == OWNER_NONE))
        return 0;
    if (is_sent) {
        note_refusal("a datagram to %s port %u", endpoint_host(wanted).text, wanted.port);
        return -ECONNREFUSED;
    }
    *address = address_of(endpoint_on_loopback(wanted, 0), address->any.sa_family);
    return check_reachable(wanted);
}
