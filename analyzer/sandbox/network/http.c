#include "analyzer/sandbox/network/http.h"

#include <ctype.h>
#include <stdio.h>

#include "schema/basics.h"

#define UNTIL_THE_END UINT64_MAX

// Up to and with its CR LF. Gives its size, or 0.
static size_t read_line(BIO *from, char *line, size_t room) {
    for (size_t size = 0; size + 1 < room && BIO_read(from, line + size, 1) == 1;) {
        char last = line[size++];
        bool follows_return = size > 1 && line[size - 2] == '\r';
        line[size] = '\0';
        if (last == '\n' || follows_return)
            return last == '\n' && follows_return ? size : 0;
        if (iscntrl((unsigned char)last) && last != '\r' && last != '\t')
            return 0;
    }
    return 0;
}

bool http_read_head(BIO *from, struct head *head) {
    size_t used = read_line(from, head->text, sizeof head->text);
    if (!used || !strstr(head->text, "HTTP/1."))
        return false;
    for (size_t size; (size = read_line(from, head->text + used, sizeof head->text - used));
         used += size)
        if (size == strlen("\r\n")) {
            head->text[used] = '\0';
            return true;
        }
    return false;
}

static const char *next_line(const char *line) {
    return strchr(line, '\n') + 1;
}

static bool is_named(const char *line, const char *name) {
    return strncasecmp(line, name, strlen(name)) == 0 && line[strlen(name)] == ':';
}

struct header_value http_header(const struct head *head, const char *name) {
    struct header_value value = {""};
    for (const char *line = next_line(head->text); *line; line = next_line(line))
        if (is_named(line, name)) {
            const char *start = line + strlen(name) + 1;
            start += strspn(start, " \t");
            snprintf(value.text, sizeof value.text, "%.*s", (int)strcspn(start, "\r"), start);
        }
    return value;
}

bool http_write(BIO *to, const void *data, size_t size) {
    for (size_t done = 0, written = 0; done < size; done += written)
        if (!BIO_write_ex(to, (const char *)data + done, size - done, &written))
            return false;
    return true;
}

bool http_write_head(BIO *to, const struct head *head, const char *const *left_out) {
    static const char END[] = "Connection: close\r\n\r\n";
    char text[LONGEST_HEAD + sizeof END];
    char *end = text;
    for (const char *line = head->text; *line; line = next_line(line)) {
        bool is_kept = !is_named(line, "Connection") && !is_named(line, "Keep-Alive");
        for (const char *const *name = left_out; *name; name++)
            is_kept &= !is_named(line, *name);
        if (is_kept)
            end = mempcpy(end, line, (size_t)(next_line(line) - line));
    }
    end = mempcpy(end, END, strlen(END));
    return http_write(to, text, (size_t)(end - text));
}

static bool pass_bytes(BIO *from, BIO *to, uint64_t count, const struct body_reader *reader,
                       bool is_last) {
    char data[128 * KIB];
    size_t size = 0;
    for (uint64_t done = 0; done < count; done += size) {
        bool has_more = BIO_read_ex(from, data, MIN(sizeof data, count - done), &size);
        if (!has_more && count != UNTIL_THE_END)
            return false;
        if (reader && has_more)
            reader->take(reader->state, data, size);
        if (reader && is_last && (!has_more || done + size == count))
            reader->end(reader->state);
        if (!has_more || !http_write(to, data, size))
            return !has_more;
    }
    return true;
}

static bool pass_chunks(BIO *from, BIO *to, const struct body_reader *reader) {
    char line[256];
    while (read_line(from, line, sizeof line)) {
        uint64_t count = strtoull(line, NULL, 16);
        if (!count && reader)
            reader->end(reader->state);
        if (!count)
            return http_write(to, "0\r\n\r\n", strlen("0\r\n\r\n"));
        if (!http_write(to, line, strlen(line)) || !pass_bytes(from, to, count, reader, false) ||
            !pass_bytes(from, to, strlen("\r\n"), NULL, false))
            break;
    }
    return false;
}

bool http_pass_body(BIO *from, BIO *to, const struct head *head, const struct body_reader *reader) {
    struct header_value length = http_header(head, "Content-Length");
    if (strcasestr(http_header(head, "Transfer-Encoding").text, "chunked"))
        return pass_chunks(from, to, reader);
    return pass_bytes(from, to, *length.text ? strtoull(length.text, NULL, 10) : UNTIL_THE_END,
                      reader, true);
}
