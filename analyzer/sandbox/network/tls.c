#include "analyzer/sandbox/network/tls.h"

#include <arpa/inet.h>
#include <limits.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>

#include "analyzer/sandbox/base/settings.h"
#include "schema/basics.h"

#define DAY_SECONDS (24L * 60 * 60)
#define VALID_DAYS 30

static const char *const VARIABLES[] = {
    "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",     "GIT_SSL_CAINFO",
    "AWS_CA_BUNDLE", "PIP_CERT",           "NODE_EXTRA_CA_CERTS"};
// Debian's, Red Hat's, SUSE's and Alpine's.
static const char *const BUNDLES[] = {"/etc/ssl/certs/ca-certificates.crt",
                                      "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                      "/etc/ssl/cert.pem"};

static EVP_PKEY *authority_key;
static EVP_PKEY *host_key;
static X509 *authority;
static char authority_path[PATH_MAX];
static SSL_CTX *towards_job;
static SSL_CTX *towards_servers;

static EVP_PKEY *make_key(void) {
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *maker = EVP_PKEY_CTX_new_id(EVP_PKEY_EC, NULL);
    if (maker && EVP_PKEY_keygen_init(maker) > 0 &&
        EVP_PKEY_CTX_set_ec_paramgen_curve_nid(maker, NID_X9_62_prime256v1) > 0)
        EVP_PKEY_keygen(maker, &key);
    EVP_PKEY_CTX_free(maker);
    return key;
}

static void add_extension(X509 *certificate, int kind, const char *value) {
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, authority ?: certificate, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, kind, value);
    if (extension)
        X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
}

static bool is_ip_address(const char *host) {
    struct in6_addr address;
    return inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1;
}

// With no host, the authority's own.
static X509 *make_certificate(const char *host) {
    X509 *certificate = X509_new();
    uint32_t serial = 0;
    RAND_bytes((unsigned char *)&serial, sizeof serial);
    X509_set_version(certificate, 2);
    ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial + 1ULL);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_SECONDS);
    X509_gmtime_adj(X509_getm_notAfter(certificate), VALID_DAYS * DAY_SECONDS);
    X509_set_pubkey(certificate, host ? host_key : authority_key);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "O", MBSTRING_ASC,
                               (const unsigned char *)(host ? "vramtrace proxy" : "vramtrace"), -1,
                               -1, 0);
    X509_set_issuer_name(certificate, X509_get_subject_name(authority ?: certificate));
    add_extension(certificate, NID_subject_key_identifier, "hash");
    if (host) {
        char name[sizeof(struct host_name) + 4];
        snprintf(name, sizeof name, "%s:%s", is_ip_address(host) ? "IP" : "DNS", host);
        add_extension(certificate, NID_subject_alt_name, name);
        add_extension(certificate, NID_authority_key_identifier, "keyid");
    } else {
        add_extension(certificate, NID_basic_constraints, "critical,CA:TRUE");
        add_extension(certificate, NID_key_usage, "critical,keyCertSign");
    }
    X509_sign(certificate, authority_key, EVP_sha256());
    return certificate;
}

static int choose_certificate(SSL *session, void *unused) {
    (void)unused;
    struct host_name *host = SSL_get_app_data(session);
    const char *named = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
    if (named)
        snprintf(host->text, sizeof host->text, "%s", named);
    X509 *certificate = make_certificate(host->text);
    bool is_set =
        SSL_use_certificate(session, certificate) && SSL_use_PrivateKey(session, host_key);
    X509_free(certificate);
    return is_set;
}

// The machine's configuration is for its own OpenSSL, which may be another release.
bool tls_init(void) {
    OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
    authority_key = make_key();
    host_key = make_key();
    towards_job = SSL_CTX_new(TLS_server_method());
    if (!authority_key || !host_key || !towards_job)
        return false;
    SSL_CTX_set_cert_cb(towards_job, choose_certificate, NULL);
    authority = make_certificate(NULL);
    snprintf(authority_path, sizeof authority_path, "%s/authority.pem", settings.scratch);
    FILE *file = fopen(authority_path, "we");
    bool is_written = file && PEM_write_X509(file, authority);
    return file && fclose(file) == 0 && is_written;
}

void tls_set_variables(void) {
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++)
        setenv(VARIABLES[i], authority_path, true);
}

static SSL *push_session(BIO **connection, SSL_CTX *context, bool is_client) {
    SSL *session = NULL;
    BIO *top = BIO_new_ssl(context, is_client);
    if (top) {
        BIO_get_ssl(top, &session);
        *connection = BIO_push(top, *connection);
    }
    return session;
}

bool tls_accept(BIO **connection, struct host_name *host) {
    SSL *session = push_session(connection, towards_job, false);
    return session && SSL_set_app_data(session, host) && BIO_do_handshake(*connection) > 0;
}

static void load_trust(void) {
    towards_servers = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_verify(towards_servers, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_default_verify_dir(towards_servers);
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++)
        if (getenv(VARIABLES[i]))
            SSL_CTX_load_verify_locations(towards_servers, getenv(VARIABLES[i]), NULL);
    for (size_t i = 0; i < COUNT_OF(BUNDLES); i++)
        if (SSL_CTX_load_verify_locations(towards_servers, BUNDLES[i], NULL))
            break;
}

bool tls_connect(BIO **connection, const char *host) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_trust);
    SSL *session = push_session(connection, towards_servers, true);
    return session &&
           (is_ip_address(host)
                ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host)
                : SSL_set_tlsext_host_name(session, host) && SSL_set1_host(session, host)) &&
           BIO_do_handshake(*connection) > 0;
}
