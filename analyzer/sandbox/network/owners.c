#include "analyzer/sandbox/network/owners.h"

#include <netinet/tcp.h>
#include <stddef.h>
#include <stdio.h>

#include "analyzer/base/containers.h"

#define WORD_DIGITS 8

static struct { ino_t key; } * jobs_sockets;

void owners_add_to_job(ino_t socket) {
    ROW_OF(jobs_sockets, socket);
}

// A socket that has been closed is listed for a while, with no inode.
static enum owner owner_of(const char *inode) {
    ino_t number = strtoull(inode, NULL, 10);
    return !number ? OWNER_NONE : hmgeti(jobs_sockets, number) >= 0 ? OWNER_JOB : OWNER_OUTSIDER;
}

// As "0100007F:1F90": words in the machine's own byte order, and a port.
static struct endpoint parse_endpoint(const char *text) {
    struct endpoint endpoint = {0};
    size_t digits = strcspn(text, ":");
    for (size_t i = 0; i < MIN(digits / WORD_DIGITS, 4); i++) {
        char word[WORD_DIGITS + 1] = "";
        memcpy(word, text + i * WORD_DIGITS, WORD_DIGITS);
        endpoint.host.s6_addr32[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    endpoint.port = text[digits] ? (unsigned)strtoul(text + digits + 1, NULL, 16) : 0;
    return digits == WORD_DIGITS
               ? endpoint_of_v4((struct in_addr){*endpoint.host.s6_addr32}, endpoint.port)
               : endpoint;
}

struct row {
    struct endpoint local;
    struct endpoint remote;
    bool is_listening;
    enum owner owner;
};

// An stb_ds array of those with that port of their own.
static struct row *read_rows(bool is_tcp, unsigned port) {
    static const char *const LISTS[2][2] = {{"/proc/net/udp", "/proc/net/udp6"},
                                            {"/proc/net/tcp", "/proc/net/tcp6"}};
    struct row *rows = NULL;
    for (size_t i = 0; i < COUNT_OF(*LISTS); i++) {
        FILE *list = fopen(LISTS[is_tcp][i], "re");
        char line[256];
        char words[4][48];
        while (list && fgets(line, sizeof line, list))
            if (sscanf(line, "%*s %47s %47s %47s %*s %*s %*s %*s %*s %47s", words[0], words[1],
                       words[2], words[3]) == 4 &&
                parse_endpoint(*words).port == port)
                arrput(rows, ((struct row){parse_endpoint(words[0]), parse_endpoint(words[1]),
                                           !is_tcp || strtol(words[2], NULL, 16) == TCP_LISTEN,
                                           owner_of(words[3])}));
        if (list)
            (void)fclose(list);
    }
    return rows;
}

enum owner owner_of_port(struct endpoint endpoint, bool is_tcp) {
    if (endpoint_is_wildcard(endpoint))
        endpoint = endpoint_on_loopback(endpoint, endpoint.port);
    struct row *rows = read_rows(is_tcp, endpoint.port);
    enum owner exact = OWNER_NONE;
    enum owner any = OWNER_NONE;
    FOR_EACH (row, rows) {
        if (row->is_listening && endpoints_are_equal(row->local, endpoint))
            exact = MAX(exact, row->owner);
        else if (row->is_listening && endpoint_is_wildcard(row->local))
            any = MAX(any, row->owner);
    }
    arrfree(rows);
    return exact ?: any;
}

enum owner owner_of_connection(struct endpoint from, struct endpoint to) {
    struct row *rows = read_rows(true, from.port);
    enum owner owner = OWNER_NONE;
    FOR_EACH (row, rows)
        if (endpoints_are_equal(row->local, from) && endpoints_are_equal(row->remote, to))
            owner = MAX(owner, row->owner);
    arrfree(rows);
    return owner;
}

// The list shows each zero in a name as '@'. Accepted connections have their listener's name.
enum owner owner_of_abstract_name(const struct address *address) {
    char name[sizeof address->room] = "";
    for (size_t i = 0; i + offsetof(struct sockaddr_un, sun_path) < address->size; i++)
        name[i] = (char)(address->local.sun_path[i] ?: '@');
    FILE *list = fopen("/proc/net/unix", "re");
    enum owner owner = OWNER_NONE;
    char line[256];
    char inode[32];
    char path[sizeof name];
    while (list && owner != OWNER_JOB && fgets(line, sizeof line, list))
        if (sscanf(line, "%*s %*s %*s %*s %*s %*s %31s %127[^\n]", inode, path) == 2 &&
            strcmp(path, name) == 0)
            owner = owner_of(inode) ?: owner;
    if (list)
        (void)fclose(list);
    return owner;
}
