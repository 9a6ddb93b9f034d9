#include "analyzer/sandbox/network/unix_sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/sandbox/base/notes.h"
#include "analyzer/sandbox/base/settings.h"
#include "analyzer/sandbox/files/changes.h"
#include "analyzer/sandbox/files/lookup.h"
#include "analyzer/sandbox/network/owners.h"

#define PATH_AT offsetof(struct sockaddr_un, sun_path)

// The C library asks these for the names of hosts and users.
static const char *const NAME_SERVICES[] = {"/run/nscd/socket", "/var/lib/sss/pipes/nss",
                                            "/run/systemd/resolve/io.systemd.Resolve",
                                            "/run/systemd/userdb", "/run/nslcd/socket"};

static struct bound_socket {
    dev_t device;
    ino_t inode;
    struct address given;
    struct address real;
} * sockets;

static bool has_path(const struct address *address) {
    return address->size > PATH_AT && *address->local.sun_path;
}

int unix_socket_bind(const struct tracee *tracee, struct address *address) {
    struct place place;
    struct stat status;
    if (!has_path(address))
        return 0;
    int result = lookup_path(tracee, AT_FDCWD, address->local.sun_path, false, &place);
    result = result ?: place.exists ? -EADDRINUSE : change_prepare_new(&place);
    if (result || mknod(place.real, S_IFSOCK | ACCESSPERMS, 0) != 0 ||
        lstat(place.real, &status) != 0)
        return result ?: -errno;
    struct address real = {.local = {.sun_family = AF_UNIX}};
    real.size =
        PATH_AT + 1 +
        snprintf(real.local.sun_path + 1, sizeof real.local.sun_path - 1, "vramtrace-%d-%ju-%td",
                 getpid(), (uintmax_t)status.st_ino, arrlen(sockets));
    address->size = PATH_AT + strlen(address->local.sun_path) + 1;
    arrput(sockets, ((struct bound_socket){status.st_dev, status.st_ino, *address, real}));
    *address = real;
    return 0;
}

static int refuse(const char *start, const char *name) {
    note_refusal("a connection to the socket %s%s", start, name);
    return -ECONNREFUSED;
}

static bool is_name_service(const char *path) {
    for (size_t i = 0; i < COUNT_OF(NAME_SERVICES); i++)
        if (path_below(path, NAME_SERVICES[i]))
            return true;
    return false;
}

int unix_socket_route(const struct tracee *tracee, struct address *address) {
    if (!has_path(address))
        return !settings.allows_network && owner_of_abstract_name(address) == OWNER_OUTSIDER
                   ? refuse("@", address->local.sun_path + 1)
                   : 0;
    struct place place;
    int result = lookup_path(tracee, AT_FDCWD, address->local.sun_path, true, &place);
    if (result || !place.exists)
        return result ?: -ENOENT;
    // The newest, since an inode's number is used again.
    for (ptrdiff_t i = arrlen(sockets); i--;)
        if (sockets[i].device == place.status.st_dev && sockets[i].inode == place.status.st_ino) {
            *address = sockets[i].real;
            return 0;
        }
    if (!S_ISSOCK(place.status.st_mode))
        return -ECONNREFUSED;
    return settings.allows_network || is_name_service(place.path) ? 0 : refuse("", place.path);
}

bool unix_socket_restore(struct address *address) {
    FOR_EACH (bound, sockets)
        if (bound->real.size == address->size &&
            memcmp(&bound->real.local, &address->local, address->size) == 0) {
            *address = bound->given;
            return true;
        }
    return false;
}
