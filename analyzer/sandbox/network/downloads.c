#include "analyzer/sandbox/network/downloads.h"

#include <fcntl.h>
#include <ftw.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <stdarg.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/sandbox/base/settings.h"
#include "analyzer/sandbox/files/paths.h"

#define OPEN_FOLDERS 16
#define LONGEST_FACT 600

// What servers have sent, each as a line of text: "size N", "body SHA256", and from the Hub,
// "commit HASH", "blob ETAG" and "file HASH ETAG".
static struct {
    char *key;
    bool value;
} * facts;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static __attribute__((format(printf, 2, 3))) bool fact(bool is_new, const char *format, ...) {
    char text[LONGEST_FACT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&lock);
    if (!facts)
        sh_new_arena(facts);
    if (is_new)
        shput(facts, text, true);
    bool is_known = shget(facts, text);
    pthread_mutex_unlock(&lock);
    return is_known;
}
#define LEARN(...) fact(true, __VA_ARGS__)
#define IS_KNOWN(...) fact(false, __VA_ARGS__)

void downloads_note_response(const struct head *response) {
    struct header_value commit = http_header(response, "X-Repo-Commit");
    struct header_value tag = http_header(response, "X-Linked-ETag");
    if (!*commit.text)
        return;
    tag = *tag.text ? tag : http_header(response, "ETag");
    char *bare = tag.text + strspn(tag.text, "W/\"");
    bare[strcspn(bare, "\"")] = '\0';
    LEARN("commit %s", commit.text);
    LEARN("blob %s", bare);
    LEARN("file %s %s", commit.text, bare);
}

struct digest {
    char text[2 * EVP_MAX_MD_SIZE + 1];
};

static struct digest finish_digest(EVP_MD_CTX *hash) {
    unsigned char bytes[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    struct digest digest = {""};
    EVP_DigestFinal_ex(hash, bytes, &size);
    for (size_t i = 0; i < size; i++)
        snprintf(digest.text + 2 * i, 3, "%02x", bytes[i]);
    return digest;
}

struct body {
    EVP_MD_CTX *hash;
    intmax_t size;
};

static void take_body(void *state, const void *data, size_t size) {
    struct body *body = state;
    EVP_DigestUpdate(body->hash, data, size);
    body->size += (intmax_t)size;
}

static void end_body(void *state) {
    struct body *body = state;
    LEARN("size %jd", body->size);
    LEARN("body %s", finish_digest(body->hash).text);
}

struct body_reader downloads_begin_body(void) {
    struct body *body = zeroed_array(1, sizeof *body);
    body->hash = EVP_MD_CTX_new();
    EVP_DigestInit_ex(body->hash, EVP_sha256(), NULL);
    return (struct body_reader){take_body, end_body, body};
}

void downloads_free_body(const struct body_reader *reader) {
    EVP_MD_CTX_free(((struct body *)reader->state)->hash);
    free(reader->state);
}

// SHA-256, or else as git names it.
static struct digest digest_of(const char *path, off_t size, bool is_for_git) {
    static char data[MIB];
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    EVP_DigestInit_ex(hash, is_for_git ? EVP_sha1() : EVP_sha256(), NULL);
    if (is_for_git)
        EVP_DigestUpdate(hash, data, snprintf(data, sizeof data, "blob %jd", (intmax_t)size) + 1);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    for (ssize_t count; file >= 0 && (count = read(file, data, sizeof data)) > 0;)
        EVP_DigestUpdate(hash, data, (size_t)count);
    if (file >= 0)
        close(file);
    struct digest digest = finish_digest(hash);
    EVP_MD_CTX_free(hash);
    return digest;
}

static bool names_a_commit(const char *path) {
    char commit[128] = "";
    FILE *file = strstr(path, "/refs/") ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    bool is_read = fread(commit, 1, sizeof commit - 1, file);
    (void)fclose(file);
    return is_read && IS_KNOWN("commit %s", commit);
}

// A blob that came in several parts, as after a broken connection, is known by its name.
static bool is_download(const char *path, off_t size) {
    const char *name = strrchr(path, '/') + 1;
    if (size && IS_KNOWN("size %jd", (intmax_t)size) &&
        IS_KNOWN("body %s", digest_of(path, size, false).text))
        return true;
    return (IS_KNOWN("blob %s", name) &&
            strcmp(digest_of(path, size, strlen(name) == 40).text, name) == 0) ||
           names_a_commit(path);
}

static const struct download_folder *landing_in;

// Where a path of the staging folder belongs.
static bool find_destination(const char *path, char destination[PATH_MAX]) {
    return path_join(destination, landing_in->path, path_below(path, landing_in->staging));
}

static bool is_free(const char *destination) {
    struct stat status;
    return lstat(destination, &status) != 0;
}

static void land(const char *path, const char *destination) {
    char parent[PATH_MAX];
    path_join(parent, destination, "");
    path_cut_last(parent);
    if (path_create_folders(parent, ACCESSPERMS) == 0)
        (void)rename(path, destination);
}

// As made-up weights are, which would take minutes to hash.
static bool is_mostly_holes(const struct stat *status) {
    return status->st_size > (off_t)MIB && status->st_blocks * S_BLKSIZE < status->st_size / 16;
}

static int land_file(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)type, (void)walk;
    char destination[PATH_MAX];
    if (S_ISREG(status->st_mode) && find_destination(path, destination) && is_free(destination) &&
        !is_mostly_holes(status) && is_download(path, status->st_size))
        land(path, destination);
    return 0;
}

// The Hub's cache has snapshots/COMMIT/NAME, which leads to ../../blobs/ETAG.
static int land_link(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)type, (void)walk;
    char target[PATH_MAX];
    char destination[PATH_MAX];
    char blob[2 * PATH_MAX];
    if (!S_ISLNK(status->st_mode) || !path_read_link(path, target) || !strstr(target, "/blobs/") ||
        !find_destination(path, destination))
        return 0;
    const char *snapshots = strstr(destination + strlen(landing_in->path), "/snapshots/");
    if (!snapshots)
        return 0;
    const char *commit = snapshots + strlen("/snapshots/");
    const char *tag = strrchr(target, '/') + 1;
    snprintf(blob, sizeof blob, "%.*s/blobs/%s", (int)(snapshots - destination), destination, tag);
    if (IS_KNOWN("file %.*s %s", (int)strcspn(commit, "/"), commit, tag) &&
        access(blob, F_OK) == 0 && is_free(destination))
        land(path, destination);
    return 0;
}

void downloads_land(void) {
    FOR_EACH (folder, settings.downloads) {
        landing_in = folder;
        nftw(folder->staging, land_file, OPEN_FOLDERS, FTW_PHYS);
        nftw(folder->staging, land_link, OPEN_FOLDERS, FTW_PHYS);
    }
}
