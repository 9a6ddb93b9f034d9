#include "analyzer/cli/metrics/server.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <netdb.h>
#include <signal.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/escape.h"
#include "analyzer/cli/common/program_name.h"
#include "schema/clock.h"
#include "schema/quantities.h"

#define LARGEST_REQUEST 8192
#define IDLE_SECONDS 30

struct server {
    struct monitor *monitor;
    struct event *timer;
    uint64_t interval_ns;
    struct error said;
};

static void on_scrape(struct evhttp_request *request, void *monitor) {
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    monitor_print(monitor, out);
    fclose(out);
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "text/plain; version=0.0.4; charset=utf-8");
    evbuffer_add(evhttp_request_get_output_buffer(request), text, size);
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

// One trace at a time, so that scrapes are answered in between.
static void on_timer(evutil_socket_t unused, short reason, void *context) {
    (void)unused;
    (void)reason;
    struct server *server = context;
    bool is_resting = !monitor_advance(server->monitor) && !server->monitor->is_behind;
    struct error trouble;
    if (is_resting && !monitor_check(server->monitor, &trouble) &&
        strcmp(trouble.message, server->said.message) != 0) {
        server->said = trouble;
        AUTO_FREE char *safe = escape_for_terminal(trouble.message);
        fprintf(stderr, "%s: %s. Trying again\n", program_name(), safe);
    }
    uint64_t rest_ns = is_resting ? server->interval_ns : 0;
    evtimer_add(server->timer, &((struct timeval){(time_t)(rest_ns / NS_PER_SECOND),
                                                  (suseconds_t)(rest_ns % NS_PER_SECOND / 1000)}));
}

static void say_where(struct evhttp_bound_socket *bound) {
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getsockname(evhttp_bound_socket_get_fd(bound), (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    bool is_six = strchr(host, ':');
    fprintf(stderr, "%s: serving http://%s%s%s:%s/metrics\n", program_name(), is_six ? "[" : "",
            host, is_six ? "]" : "", port);
}

static bool listen_on(struct evhttp *http, const char *address, struct error *error) {
    const char *colon = strrchr(address, ':');
    uint64_t port;
    if (!parse_count(colon ? colon + 1 : address, &port) || port > UINT16_MAX)
        return fail(error, "--listen needs a port, such as 9477, or HOST:PORT, not \"%s\"",
                    address);
    bool is_bracketed = colon > address + 1 && *address == '[' && colon[-1] == ']';
    AUTO_FREE char *host =
        strndup(address + is_bracketed, colon ? (size_t)(colon - address) - 2UL * is_bracketed : 0);
    errno = 0;
    struct evhttp_bound_socket *bound =
        evhttp_bind_socket_with_handle(http, *host ? host : "127.0.0.1", (uint16_t)port);
    if (!bound)
        return fail(error, "cannot listen on %s: %s", address,
                    errno == EADDRINUSE || errno == EACCES
                        ? strerror(errno)
                        : "it is not an address of this machine");
    say_where(bound);
    return true;
}

static void keep_quiet(int severity, const char *message) {
    (void)severity;
    (void)message;
}

bool metrics_serve(struct monitor *monitor, const char *address, uint64_t interval_ns,
                   struct error *error) {
    signal(SIGPIPE, SIG_IGN);
    event_set_log_callback(keep_quiet);
    struct event_base *base = event_base_new();
    struct evhttp *http = base ? evhttp_new(base) : NULL;
    if (!http)
        return fail(error, "cannot start a server: %s", strerror(errno));
    struct server server = {.monitor = monitor, .interval_ns = interval_ns};
    server.timer = evtimer_new(base, on_timer, &server);
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(http, LARGEST_REQUEST);
    evhttp_set_max_body_size(http, LARGEST_REQUEST);
    evhttp_set_timeout(http, IDLE_SECONDS);
    evhttp_set_cb(http, "/metrics", on_scrape, monitor);
    bool is_listening = listen_on(http, address, error);
    if (is_listening) {
        on_timer(-1, 0, &server);
        event_base_dispatch(base);
    }
    event_free(server.timer);
    evhttp_free(http);
    event_base_free(base);
    return is_listening;
}
