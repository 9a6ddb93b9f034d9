// As much of HTTP/1 as it takes to pass one request and its response on.
#pragma once

#include <openssl/bio.h>
#include <stdbool.h>
#include <stdint.h>

#define LONGEST_HEAD 65536

// The first line and the headers, each ending in CR LF, without the empty line after them.
struct head {
    char text[LONGEST_HEAD];
};

struct header_value {
    char text[256];
};

// False as soon as what comes cannot be HTTP.
bool http_read_head(BIO *from, struct head *head);
// "" if there is none.
struct header_value http_header(const struct head *head, const char *name);
// With "Connection: close", and without the headers whose names are in `left_out`, up to a NULL.
bool http_write_head(BIO *to, const struct head *head, const char *const *left_out);
bool http_write(BIO *to, const void *data, size_t size);

struct body_reader {
    void (*take)(void *state, const void *data, size_t size);
    // If it has come whole; and before the last of it is passed on.
    void (*end)(void *state);
    void *state;
};

// As `head` frames it: in chunks, by its length, or up to the end of the connection.
bool http_pass_body(BIO *from, BIO *to, const struct head *head, const struct body_reader *reader);
