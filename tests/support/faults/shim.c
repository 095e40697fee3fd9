/* Preloaded into a command and all that it starts. It logs each write, and spoils one.
 *
 * FAULT_ROOT     the folder to watch. Commits to PostgreSQL and writes to S3 are watched too
 * FAULT_LOG      gets a line for each write: "ROLE VERB PATH", a tab, and a detail
 * FAULT_COUNTER  a file of zeros, in which the processes count together
 * FAULT_LEADER   the command's pid. Any other process has the role "worker"
 * FAULT_AT       a glob for "ROLE VERB PATH", of whose matches number FAULT_NTH meets FAULT_KIND
 */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define IS(a, b) (strcmp(a, b) == 0)

enum verdict { PASS, FAIL, HALF };

static char *root, *at, *kind;
static int log_file, nth, leader;
static struct { int matches, lasting_error; } *shared;
static __thread char last[2 * PATH_MAX];

/* A process that is forked, and not started, calls this once it has set the variables. */
__attribute__((constructor)) void fault_arm(void) {
    if (!getenv("FAULT_ROOT")) return;
    at = strdup(getenv("FAULT_AT"));
    kind = strdup(getenv("FAULT_KIND"));
    nth = atoi(getenv("FAULT_NTH"));
    leader = atoi(getenv("FAULT_LEADER"));
    log_file = open(getenv("FAULT_LOG"), O_WRONLY | O_APPEND | O_CLOEXEC);
    int counter = open(getenv("FAULT_COUNTER"), O_RDWR);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, counter, 0);
    close(counter);
    root = strdup(getenv("FAULT_ROOT"));
}

static void note(const char *what, const char *detail) {
    char line[4 * PATH_MAX];
    if (REAL(write)(log_file, line, snprintf(line, sizeof line, "%s\t%s\n", what, detail)) < 0) abort();
}

static enum verdict fail(int error) {
    errno = error;
    return FAIL;
}

static int needs_room(const char *verb) {
    return !IS(verb, "unlink") && !IS(verb, "rename") && !IS(verb, "truncate");
}

static enum verdict strike(const char *what, const char *verb) {
    note("struck", what);
    if (IS(kind, "kill")) kill(0, SIGKILL);
    if (IS(kind, "kill-writer")) kill(getpid(), SIGKILL);
    if (IS(kind, "short")) return HALF;
    int error = strstr(kind, "full") ? ENOSPC : EIO;
    if (!strstr(kind, "once")) shared->lasting_error = error;
    return error == ENOSPC && IS(verb, "write") && shared->lasting_error ? HALF : fail(error);
}

static enum verdict boundary(const char *verb, const char *path, const char *detail) {
    snprintf(last, sizeof last, "%s %s %s", getpid() == leader ? "command" : "worker", verb, path);
    if (fnmatch(at, last, 0) == 0 && __sync_add_and_fetch(&shared->matches, 1) == nth) {
        enum verdict verdict = strike(last, verb);
        if (verdict != PASS) return verdict;
    }
    note(last, detail);
    return PASS;
}

static int is_broken(const char *verb) {
    int error = shared->lasting_error;
    return (error == EIO || (error && needs_room(verb))) && fail(error);
}

/* The path below the root, or NULL. `name` is relative to `file`, and NULL for that file itself. */
static const char *watched(int file, const char *name, char *path) {
    if (!root) return NULL;
    if (name && name[0] == '/') {
        snprintf(path, PATH_MAX, "%s", name);
    } else {
        char link[40] = "/proc/self/cwd";
        if (file != AT_FDCWD) sprintf(link, "/proc/self/fd/%d", file);
        ssize_t length = readlink(link, path, PATH_MAX - 2);
        if (length < 0) return NULL;
        snprintf(path + length, PATH_MAX - length, "%s%s", name ? "/" : "", name ? name : "");
    }
    size_t length = strlen(root);
    if (strncmp(path, root, length) != 0) return NULL;
    return path[length] == '/' ? path + length + 1 : path[length] ? NULL : ".";
}

static int refused(const char *verb, int file, const char *name, const char *detail) {
    char buffer[PATH_MAX];
    const char *path = watched(file, name, buffer);
    return path && (is_broken(verb) || boundary(verb, path, detail) == FAIL);
}

static int exists(int folder, const char *name) {
    return faccessat(folder, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* SQLite tests its own pages. Here a transaction is one boundary, at the frame that commits it,
 * and so is each burst of writes to another of its files. */
static int is_amid_sqlite(const char *path, const unsigned char *data, size_t size) {
    if (fnmatch("*.db-wal", path, 0) == 0)
        return !(size == 24 && (data[4] | data[5] | data[6] | data[7]));
    const char *before = strstr(last, " write ");
    return fnmatch("*.db*", path, 0) == 0 && before && IS(before + strlen(" write "), path);
}

/* How much of it to write, or -1. */
static ssize_t allowed(int file, const void *data, size_t size) {
    char buffer[PATH_MAX];
    const char *path = watched(file, NULL, buffer);
    if (!path || !size) return size;
    if (is_broken("write")) return -1;
    enum verdict verdict = is_amid_sqlite(path, data, size) ? PASS : boundary("write", path, "");
    return verdict == FAIL ? -1 : (ssize_t)(verdict == HALF ? (size + 1) / 2 : size);
}

ssize_t write(int file, const void *data, size_t size) {
    ssize_t most = allowed(file, data, size);
    return most < 0 ? -1 : REAL(write)(file, data, most);
}

ssize_t pwrite64(int file, const void *data, size_t size, off64_t offset) {
    ssize_t most = allowed(file, data, size);
    return most < 0 ? -1 : REAL(pwrite64)(file, data, most, offset);
}

ssize_t sendfile64(int file, int from, off64_t *offset, size_t size) {
    ssize_t most = allowed(file, "", size);
    return most < 0 ? -1 : REAL(sendfile64)(file, from, offset, most);
}

/* Nothing is really synced: what a power cut takes is worked out from the log. */
int fsync(int file) {
    struct stat found;
    char size[24];
    if (fstat(file, &found) < 0) return -1;
    sprintf(size, "%lld", (long long)found.st_size);
    return refused("sync", file, NULL, size) ? -1 : 0;
}

int open64(const char *name, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    int is_new = flags & O_CREAT && !exists(AT_FDCWD, name);
    if ((is_new || (flags & O_TMPFILE) == O_TMPFILE) && refused("create", AT_FDCWD, name, is_new ? "" : "nameless"))
        return -1;
    return REAL(open64)(name, flags, mode);
}

int mkdir(const char *name, mode_t mode) {
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%s", name);
    char *slash = strrchr(parent, '/');
    if (slash) slash[1] = 0;
    int is_new = !exists(AT_FDCWD, name) && (!slash || exists(AT_FDCWD, parent));
    return is_new && refused("mkdir", AT_FDCWD, name, "") ? -1 : REAL(mkdir)(name, mode);
}

int rename(const char *from, const char *to) {
    char buffer[PATH_MAX], detail[PATH_MAX + 16];
    const char *old = watched(AT_FDCWD, from, buffer);
    snprintf(detail, sizeof detail, "%s %s", exists(AT_FDCWD, to) ? "over" : "anew", old ? old : "");
    return refused("rename", AT_FDCWD, to, detail) ? -1 : REAL(rename)(from, to);
}

int link(const char *from, const char *to) {
    return refused("link", AT_FDCWD, to, "") ? -1 : REAL(link)(from, to);
}

int unlinkat(int folder, const char *name, int flags) {
    if (exists(folder, name) && refused("unlink", folder, name, "")) return -1;
    return REAL(unlinkat)(folder, name, flags);
}

int ftruncate64(int file, off64_t size) {
    return refused("truncate", file, NULL, "") ? -1 : REAL(ftruncate64)(file, size);
}

int truncate64(const char *name, off64_t size) {
    return refused("truncate", AT_FDCWD, name, "") ? -1 : REAL(truncate64)(name, size);
}

int unlink(const char *name) { return unlinkat(AT_FDCWD, name, 0); }
int rmdir(const char *name) { return unlinkat(AT_FDCWD, name, AT_REMOVEDIR); }
int fdatasync(int file) { return fsync(file); }
int ftruncate(int file, off_t size) { return ftruncate64(file, size); }
int open(const char *, int, ...) __attribute__((alias("open64")));
ssize_t pwrite(int file, const void *data, size_t size, off_t offset) {
    return pwrite64(file, data, size, offset);
}

/* A write to a server fails by losing its connection. */
static int is_cut(int socket, const char *verb, const char *server) {
    if (boundary(verb, server, "") != FAIL) return 0;
    char answer[4096];
    while (recv(socket, answer, sizeof answer, MSG_DONTWAIT) > 0) {}
    shutdown(socket, SHUT_RDWR);
    return fail(ECONNRESET);
}

static int is_s3_write_cut(int socket, const char *data, size_t size) {
    if (!root || size < 8 || !memmem(data, size, "AWS4-HMAC", 9)) return 0;
    if (!memcmp(data, "PUT /", 5)) return is_cut(socket, "upload", "s3");
    return memcmp(data, "GET /", 5) && memcmp(data, "HEAD /", 6) && is_cut(socket, "delete", "s3");
}

ssize_t writev(int socket, const struct iovec *pieces, int count) {
    if (count && is_s3_write_cut(socket, pieces->iov_base, pieces->iov_len)) return -1;
    return REAL(writev)(socket, pieces, count);
}

ssize_t send(int socket, const void *data, size_t size, int flags) {
    int is_commit = root && size < 100 && memmem(data, size, "COMMIT", sizeof "COMMIT");
    if (is_commit ? is_cut(socket, "commit", "postgresql") : is_s3_write_cut(socket, data, size))
        return -1;
    ssize_t sent = REAL(send)(socket, data, size, flags);
    if (is_commit && sent > 0) { /* it has landed, and its process will never know */
        poll(&(struct pollfd){socket, POLLIN, 0}, 1, 60000);
        is_cut(socket, "committed", "postgresql");
    }
    return sent;
}
