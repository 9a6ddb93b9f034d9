#include "analyzer/base/secrets.h"

#include <ctype.h>

#include "analyzer/base/containers.h"

#define MASK "***"
#define QUOTES "'\"`"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define SHORTEST_TOKEN 8
#define SHORTEST_HEX_TOKEN 24

// How a secret's name ends, so that max_tokens and tokenizer are none.
static const char *const ENDINGS[] = {
    "token",  "key",        "pass",        "pwd",  "passwd",        "passphrase", "auth",
    "cookie", "credential", "credentials", "sig",  "authorization", "signature",  "dsn",
    "prompt", "webhook",    "jwt",         "_pat", "-pat"};
static const char *const ANYWHERE[] = {"secret", "password"};
static const char *const TOKEN_STARTS[] = {"hf_",         "sk-",    "sk_",  "rk_",  "ghp_",
                                           "gho_",        "ghs_",   "AKIA", "ASIA", "AIza",
                                           "github_pat_", "glpat-", "xox",  "eyJ",  "wandb_v1_"};

static bool is_secret_name(const char *name, size_t size) {
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++) {
        size_t ending = strlen(ENDINGS[i]);
        if (size >= ending && strncasecmp(name + size - ending, ENDINGS[i], ending) == 0)
            return true;
    }
    for (size_t i = 0; i < COUNT_OF(ANYWHERE); i++)
        for (size_t at = 0; at + strlen(ANYWHERE[i]) <= size; at++)
            if (strncasecmp(name + at, ANYWHERE[i], strlen(ANYWHERE[i])) == 0)
                return true;
    return false;
}

// Unlike hf_hub_download, a token has capitals, or is long and has digits.
static bool is_token(const char *name, size_t size) {
    for (size_t i = 0; i < COUNT_OF(TOKEN_STARTS); i++) {
        size_t start = strlen(TOKEN_STARTS[i]);
        if (size < start + SHORTEST_TOKEN || !starts_with(name, TOKEN_STARTS[i]))
            continue;
        for (size_t at = start; at < size; at++)
            if (isupper((unsigned char)name[at]) ||
                (isdigit((unsigned char)name[at]) && size >= SHORTEST_HEX_TOKEN))
                return true;
    }
    return false;
}

struct span {
    const char *start;
    const char *end;
};

// After "://". A password may hold '/' or '@', but "host:8000/a@b" has none.
static struct span password_in(const char *authority) {
    size_t host = strcspn(authority, "/ \t" QUOTES);
    const char *colon = memchr(authority, ':', host);
    bool is_port = colon && colon + 1 + strspn(colon + 1, "0123456789") == authority + host;
    const char *at =
        memrchr(authority, '@', colon && !is_port ? strcspn(authority, " \t" QUOTES) : host);
    return !at ? (struct span){0} : (struct span){colon && colon < at ? colon + 1 : authority, at};
}

// A command's words were joined by spaces, so an option's value runs up to the next option.
static struct span words_from(const char *start) {
    const char *next = strstr(start, " -");
    return (struct span){start, next ?: start + strlen(start)};
}

static struct span value_after(const char *name, size_t size, bool is_literal_only) {
    const char *at = name + size;
    if (*at == ' ' && size == strlen("Bearer") && strncasecmp(name, "Bearer", size) == 0)
        return (struct span){at + 1, at + 1 + strcspn(at + 1, " " QUOTES)};
    if (!is_secret_name(name, size))
        return (struct span){0};
    if (*name == '-' && *at == ' ' && at[1] != '-' && !is_literal_only)
        return words_from(at + 1);
    at += strspn(at, QUOTES "]");
    at += strspn(at, " ");
    if (!*at || !strchr("=:", *at) || at[1] == ':')
        return (struct span){0};
    bool is_header = *at == ':';
    at += strspn(at, "=: ");
    if (*at && strchr(QUOTES, *at))
        return (struct span){at + 1, strchrnul(at + 1, *at)};
    if (is_literal_only)
        return (struct span){0};
    return is_header ? words_from(at) : (struct span){at, at + strcspn(at, " &" QUOTES)};
}

static const char *hide(const char *text, bool is_code, struct texts *texts) {
    char *shown = NULL;
    for (const char *at = text; *at;) {
        size_t size = strspn(at, NAME_CHARACTERS);
        bool is_in_query = at > text && strchr("?&", at[-1]);
        struct span secret = starts_with(at, "://") ? password_in(at + strlen("://"))
                             : !size                ? (struct span){0}
                             : is_token(at, size)   ? (struct span){at, at + size}
                                                  : value_after(at, size, is_code && !is_in_query);
        bool is_found = secret.end > secret.start;
        size_t kept = is_found ? (size_t)(secret.start - at) : size ?: 1;
        if (kept)
            memcpy(arraddnptr(shown, kept), at, kept);
        if (is_found)
            memcpy(arraddnptr(shown, strlen(MASK)), MASK, strlen(MASK));
        at = is_found ? secret.end : at + kept;
    }
    const char *result = text_format(texts, "%.*s", (int)arrlen(shown), shown ?: "");
    arrfree(shown);
    return result;
}

const char *without_secrets(const char *text, struct texts *texts) {
    return hide(text, false, texts);
}

const char *code_without_secrets(const char *code, struct texts *texts) {
    return hide(code, true, texts);
}
