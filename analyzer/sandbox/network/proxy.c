#include "analyzer/sandbox/network/proxy.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/sandbox/base/notes.h"
#include "analyzer/sandbox/network/downloads.h"
#include "analyzer/sandbox/network/http.h"
#include "analyzer/sandbox/network/tls.h"

// A database's client may wait for the server to speak first.
#define SILENCE_SECONDS 5
#define TLS_HANDSHAKE 0x16
#define THREAD_STACK (2 * MIB)

struct door {
    struct endpoint server;
    int socket; // that listens, or that the job has connected
    unsigned port;
};

struct exchange {
    struct door door;
    BIO *job;
    BIO *server;
    struct host_name host;
    unsigned port;
    bool is_encrypted;
    struct head tunnel; // the job's CONNECT, if the server is the user's own proxy
    struct head request;
    struct head response;
};

// So that no response is compressed, and no request turns into something else.
static const char *const NOT_REQUESTED[] = {"Accept-Encoding",        "Upgrade",          "Expect",
                                            "X-HTTP-Method-Override", "Proxy-Connection", NULL};
static const char *const NONE[] = {NULL};

static void answer(const struct exchange *exchange, const char *status, const char *text) {
    char message[512];
    int size = snprintf(message, sizeof message,
                        "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                        "Connection: close\r\n\r\n%s",
                        status, strlen(text), text);
    http_write(exchange->job, message, (size_t)size);
}

static bool read_request(struct exchange *exchange) {
    unsigned char first = 0;
    ssize_t size = recv(exchange->door.socket, &first, 1, MSG_PEEK);
    // It only wanted to know that the server is there.
    if (size == 0)
        return false;
    exchange->is_encrypted = first == TLS_HANDSHAKE;
    if (exchange->is_encrypted && !tls_accept(&exchange->job, &exchange->host)) {
        note_refusal("an encrypted connection to %s, from a program that ignores SSL_CERT_FILE",
                     exchange->host.text);
        return false;
    }
    if (size > 0 && http_read_head(exchange->job, &exchange->request))
        return true;
    note_refusal("a connection to %s port %u", exchange->host.text, exchange->port);
    return false;
}

static bool open_tunnel(struct exchange *exchange) {
    static const char OPEN[] = "HTTP/1.1 200 OK\r\n\r\n";
    char port[8] = "";
    exchange->tunnel = exchange->request;
    (void)sscanf(exchange->tunnel.text, "CONNECT %255[^: ]:%7s", exchange->host.text, port);
    exchange->port = (unsigned)strtoul(port, NULL, 10);
    return http_write(exchange->job, OPEN, strlen(OPEN)) && read_request(exchange);
}

static bool has_body(const struct head *request) {
    return strtoull(http_header(request, "Content-Length").text, NULL, 10);
}

// The Hugging Face Hub is asked for files' sizes by POST.
static bool only_reads(const struct head *request) {
    const char *text = request->text;
    if (*http_header(request, "Transfer-Encoding").text)
        return false;
    if (starts_with(text, "GET ") || starts_with(text, "HEAD ") || starts_with(text, "OPTIONS "))
        return !has_body(request);
    const char *verb = memmem(text, strcspn(text, "?\r"), "/paths-info/", strlen("/paths-info/"));
    return starts_with(text, "POST ") && verb &&
           memmem(text, (size_t)(verb - text), "/api/", strlen("/api/"));
}

static void refuse_request(struct exchange *exchange) {
    const char *text = exchange->request.text;
    note_refusal("a %.*s to %s port %u", (int)MIN(strcspn(text, " "), 16), text,
                 exchange->host.text, exchange->port);
    answer(exchange, "403 Forbidden",
           "vramtrace simulate lets a job read from the network, but not write to it.\n");
    // The job sees the answer only if it can first send all that it has.
    shutdown(exchange->door.socket, SHUT_WR);
    for (char data[64 * KIB]; read(exchange->door.socket, data, sizeof data) > 0;) {
    }
}

static bool reach_server(struct exchange *exchange) {
    struct address address = address_of(exchange->door.server, AF_UNSPEC);
    int connection = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    exchange->server = connection < 0 ? NULL : BIO_new_socket(connection, BIO_CLOSE);
    if (!exchange->server || connect(connection, &address.any, address.size) != 0)
        return false;
    const char *tunnel = exchange->tunnel.text;
    if (*tunnel && !(http_write(exchange->server, tunnel, strlen(tunnel)) &&
                     http_write(exchange->server, "\r\n", strlen("\r\n")) &&
                     http_read_head(exchange->server, &exchange->response) &&
                     starts_with(exchange->response.text + strlen("HTTP/1.1"), " 2")))
        return false;
    if (!exchange->is_encrypted || tls_connect(&exchange->server, exchange->host.text))
        return true;
    note_refusal("a connection to %s, whose certificate could not be verified",
                 exchange->host.text);
    return false;
}

// Gives the response's status, or 0.
static long ask_server(struct exchange *exchange) {
    const struct head *request = &exchange->request;
    if (!reach_server(exchange) || !http_write_head(exchange->server, request, NOT_REQUESTED) ||
        (has_body(request) && !http_pass_body(exchange->job, exchange->server, request, NULL)))
        return 0;
    long status = 100;
    while (status / 100 == 1)
        status = http_read_head(exchange->server, &exchange->response)
                     ? strtol(exchange->response.text + strlen("HTTP/1.1"), NULL, 10)
                     : 0;
    return status;
}

static void forward(struct exchange *exchange) {
    long status = ask_server(exchange);
    if (!status) {
        answer(exchange, "502 Bad Gateway", "The server could not be reached.\n");
        return;
    }
    downloads_note_response(&exchange->response);
    if (!http_write_head(exchange->job, &exchange->response, NONE) ||
        starts_with(exchange->request.text, "HEAD ") || status == 204 || status == 304)
        return;
    struct body_reader reader = downloads_begin_body();
    if (http_pass_body(exchange->server, exchange->job, &exchange->response,
                       status == 200 ? &reader : NULL) &&
        exchange->is_encrypted)
        BIO_ssl_shutdown(exchange->job);
    downloads_free_body(&reader);
}

static void *serve(void *door) {
    AUTO_FREE struct exchange *exchange = zeroed_array(1, sizeof *exchange);
    exchange->door = *(struct door *)door;
    free(door);
    exchange->host = endpoint_host(exchange->door.server);
    exchange->port = exchange->door.server.port;
    exchange->job = BIO_new_socket(exchange->door.socket, BIO_CLOSE);
    setsockopt(exchange->door.socket, SOL_SOCKET, SO_RCVTIMEO,
               &(struct timeval){.tv_sec = SILENCE_SECONDS}, sizeof(struct timeval));
    if (read_request(exchange) &&
        (!starts_with(exchange->request.text, "CONNECT ") || open_tunnel(exchange)))
        (only_reads(&exchange->request) ? forward : refuse_request)(exchange);
    BIO_free_all(exchange->job);
    BIO_free_all(exchange->server);
    return NULL;
}

// The thread frees its copy of the door.
static bool start_thread(void *(*run)(void *door), struct door door) {
    struct door *copy = zeroed_array(1, sizeof *copy);
    pthread_attr_t attributes;
    pthread_t thread;
    *copy = door;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    bool is_started = pthread_create(&thread, &attributes, run, copy) == 0;
    pthread_attr_destroy(&attributes);
    if (!is_started) {
        free(copy);
        close(door.socket);
    }
    return is_started;
}

static void *accept_all(void *listening) {
    AUTO_FREE struct door *door = listening;
    while (true) {
        struct door accepted = *door;
        accepted.socket = accept4(door->socket, NULL, NULL, SOCK_CLOEXEC);
        if (accepted.socket >= 0)
            start_thread(serve, accepted);
        else
            poll(NULL, 0, 10);
    }
    return NULL;
}

int proxy_port_for(struct endpoint server) {
    static struct door *doors;
    FOR_EACH (door, doors)
        if (endpoints_are_equal(door->server, server))
            return (int)door->port;
    struct address address = address_of(endpoint_on_loopback(server, 0), AF_UNSPEC);
    struct door door = {server, socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0), 0};
    if (door.socket < 0)
        return -errno;
    if (bind(door.socket, &address.any, address.size) != 0 || listen(door.socket, SOMAXCONN) != 0 ||
        getsockname(door.socket, &address.any, &address.size) != 0) {
        close(door.socket);
        return -ENETUNREACH;
    }
    door.port = endpoint_of(&address).port;
    if (!start_thread(accept_all, door))
        return -EAGAIN;
    arrput(doors, door);
    return (int)door.port;
}
