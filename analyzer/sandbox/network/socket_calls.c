#include "analyzer/sandbox/network/socket_calls.h"

#include <errno.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "analyzer/sandbox/base/notes.h"
#include "analyzer/sandbox/base/settings.h"
#include "analyzer/sandbox/network/owners.h"
#include "analyzer/sandbox/network/routes.h"
#include "analyzer/sandbox/network/unix_sockets.h"
#include "schema/basics.h"

// As "TCP", "UDPv6" or "UNIX-STREAM"; "" for what is no socket.
static bool protocol_is(const struct tracee *tracee, int descriptor, const char *start) {
    char name[32] = "";
    getxattr(tracee_descriptor(tracee, descriptor).text, "system.sockprotoname", name,
             sizeof name - 1);
    return starts_with(name, start);
}

static int64_t note_new_socket(struct tracee *tracee, int64_t result) {
    struct stat status;
    if (result >= 0 && stat(tracee_descriptor(tracee, (int)result).text, &status) == 0)
        owners_add_to_job(status.st_ino);
    return result;
}

// Netlink only to ask the kernel for its addresses and sockets.
static int64_t on_socket(struct tracee *tracee, const struct call *call) {
    (void)call;
    int family = (int)tracee->arguments[0];
    int type = (int)tracee->arguments[1] & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
    int protocol = (int)tracee->arguments[2];
    tracee->finish = note_new_socket;
    if (settings.allows_network || family == AF_UNIX)
        return PROCEED;
    if (family == AF_NETLINK)
        return protocol == NETLINK_ROUTE || protocol == NETLINK_SOCK_DIAG ? PROCEED
                                                                          : -EPROTONOSUPPORT;
    if (family != AF_INET && family != AF_INET6)
        return -EAFNOSUPPORT;
    return (type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP)) ||
                   (type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP))
               ? PROCEED
               : -EPROTONOSUPPORT;
}

static int read_address(const struct tracee *tracee, uint64_t at, uint64_t size,
                        struct address *address) {
    memset(address, 0, sizeof *address);
    address->size = (socklen_t)size;
    if (address->size > sizeof address->room)
        return -EINVAL;
    if (!tracee_read(tracee, at, &address->room, address->size))
        return -EFAULT;
    return address->any.sa_family == AF_UNIX && address->size > sizeof address->local ? -EINVAL : 0;
}

static int route(const struct tracee *tracee, struct address *address, bool is_sent) {
    int descriptor = (int)*tracee->arguments;
    int family = address->any.sa_family;
    if (family == AF_UNIX)
        return unix_socket_route(tracee, address);
    // To connect to no address is to disconnect. To send to none may be taken for IPv4.
    if (settings.allows_network || family == AF_NETLINK || (family == AF_UNSPEC && !is_sent))
        return 0;
    if (family != AF_INET && family != AF_INET6)
        return -EAFNOSUPPORT;
    return protocol_is(tracee, descriptor, "TCP") ? route_connection(address)
                                                  : route_datagram(address, is_sent);
}

static bool is_same(const struct address *a, const struct address *b) {
    return a->size == b->size && memcmp(&a->any, &b->any, a->size) == 0;
}

// The address is the call's `first.path`, and its size follows.
static int64_t on_address(struct tracee *tracee, const struct call *call) {
    uint64_t *arguments = &tracee->arguments[call->first.path - 1];
    struct address given;
    int result = read_address(tracee, arguments[0], arguments[1], &given);
    struct address real = given;
    if (!result && strcmp(call->name, "bind") != 0)
        result = route(tracee, &real, strcmp(call->name, "sendto") == 0);
    else if (!result && given.any.sa_family == AF_UNIX)
        result = unix_socket_bind(tracee, &real);
    if (!result && !is_same(&given, &real)) {
        arguments[0] = tracee_lend(tracee, &real.any, real.size);
        arguments[1] = real.size;
        result = *arguments ? 0 : -ENOMEM;
    }
    return result ?: PROCEED;
}

// 1 if its address has been changed, 0 if not, or a negative errno.
static int route_message(struct tracee *tracee, uint64_t at, struct msghdr *message) {
    struct address given;
    if (!tracee_read(tracee, at, message, sizeof *message))
        return -EFAULT;
    if (!message->msg_name || !message->msg_namelen)
        return 0;
    int result = read_address(tracee, (uint64_t)message->msg_name, message->msg_namelen, &given);
    struct address real = given;
    result = result ?: route(tracee, &real, true);
    if (result || is_same(&given, &real))
        return result;
    uint64_t lent = tracee_lend(tracee, &real.any, real.size);
    memcpy(&message->msg_name, &lent, sizeof lent);
    message->msg_namelen = real.size;
    return lent ? 1 : -ENOMEM;
}

static int64_t on_message(struct tracee *tracee, const struct call *call) {
    (void)call;
    struct msghdr message;
    int result = route_message(tracee, tracee->arguments[1], &message);
    if (result > 0)
        tracee->arguments[1] = tracee_lend(tracee, &message, sizeof message);
    return result < 0 ? result : PROCEED;
}

// Told that the call is missing, a program sends them one by one.
static int64_t on_messages(struct tracee *tracee, const struct call *call) {
    (void)call;
    struct msghdr message;
    int result = 0;
    for (size_t i = 0; !result && i < MIN((unsigned)tracee->arguments[2], UIO_MAXIOV); i++)
        result = route_message(tracee, tracee->arguments[1] + i * sizeof(struct mmsghdr), &message);
    return result > 0 ? -ENOSYS : result ?: PROCEED;
}

// Has the thread make a call that fills in `answer`, of that size. They are its last two arguments.
static bool ask(struct tracee *tracee, long number, int descriptor, void *answer, socklen_t *size) {
    uint64_t at = tracee_lend(tracee, answer, *size);
    uint64_t size_at = tracee_lend(tracee, size, sizeof *size);
    socklen_t room = *size;
    int64_t result = number == SYS_getsockopt
                         ? TRACEE_CALL(tracee, number, (uint64_t)descriptor, SOL_SOCKET,
                                       SO_PEERCRED, at, size_at)
                         : TRACEE_CALL(tracee, number, (uint64_t)descriptor, at, size_at);
    return result == 0 && tracee_read(tracee, at, answer, room) &&
           tracee_read(tracee, size_at, size, sizeof *size);
}

static bool is_from_outside(struct tracee *tracee, int descriptor) {
    if (protocol_is(tracee, descriptor, "UNIX")) {
        struct ucred peer = {0};
        ask(tracee, SYS_getsockopt, descriptor, &peer, &(socklen_t){sizeof peer});
        return !peer.pid || (process_status_number(peer.pid, "VmSize:") >= 0 &&
                             process_status_number(peer.pid, "TracerPid:") != getpid());
    }
    struct address ours = {.size = sizeof ours.room};
    struct address theirs = ours;
    return ask(tracee, SYS_getsockname, descriptor, &ours.room, &ours.size) &&
           ask(tracee, SYS_getpeername, descriptor, &theirs.room, &theirs.size) &&
           (!endpoint_is_on_this_machine(endpoint_of(&theirs)) ||
            owner_of_connection(endpoint_of(&theirs), endpoint_of(&ours)) == OWNER_OUTSIDER);
}

// A simulated server must not answer real clients.
static int64_t shut_out_outsider(struct tracee *tracee, int64_t result) {
    if (result >= 0 && is_from_outside(tracee, (int)result)) {
        note_refusal("a connection from outside the job");
        TRACEE_CALL(tracee, SYS_shutdown, (uint64_t)result, SHUT_RDWR);
    }
    return result;
}

static int64_t on_accept(struct tracee *tracee, const struct call *call) {
    (void)call;
    tracee->finish = settings.allows_network ? NULL : shut_out_outsider;
    return PROCEED;
}

static int64_t show_given_path(struct tracee *tracee, int64_t result) {
    struct address address;
    socklen_t room = (socklen_t)*tracee->for_finish;
    socklen_t size = 0;
    if (result == 0 && tracee_read(tracee, tracee->arguments[2], &size, sizeof size) &&
        size <= room && !read_address(tracee, tracee->arguments[1], size, &address) &&
        unix_socket_restore(&address)) {
        tracee_write(tracee, tracee->arguments[1], &address.any, MIN(address.size, room));
        tracee_write(tracee, tracee->arguments[2], &address.size, sizeof address.size);
    }
    return result;
}

static int64_t on_name(struct tracee *tracee, const struct call *call) {
    (void)call;
    socklen_t room = 0;
    if (protocol_is(tracee, (int)*tracee->arguments, "UNIX") &&
        tracee_read(tracee, tracee->arguments[2], &room, sizeof room)) {
        *tracee->for_finish = room;
        tracee->finish = show_given_path;
    }
    return PROCEED;
}

#define ADDRESS(argument) .first = {0, argument}

const struct call SOCKET_CALLS[] = {
    {"socket", .handle = on_socket},
    {"bind", on_address, ADDRESS(2)},
    {"connect", on_address, ADDRESS(2)},
    {"sendto", on_address, ADDRESS(5), .only_if = {.argument = 5}},
    {"sendmsg", .handle = on_message},
    {"sendmmsg", .handle = on_messages},
    {"accept", .handle = on_accept},
    {"accept4", .handle = on_accept},
    {"getsockname", .handle = on_name},
    {"getpeername", .handle = on_name},
    {0},
};
