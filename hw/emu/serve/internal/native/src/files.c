// libc's functions that open, inspect and map files.
#include "preload.h"

#include <stdarg.h>

IMPORTED void *fdopen(int fd, const char *mode);

// Opening has effects, so the server is asked first. Only a path below one of its folders is found out afterwards.

long ask_open(int at, const char *path, int flags) {
  long fd = ask((struct question){OPEN, at, (word)path, flags});
  if (fd >= 0 && flags & O_RDWR) { // it is a device
    watch_exit();
    start_agent();
  }
  return fd;
}

#define OPENS(at, native)                                                                                \
  {                                                                                                      \
    long answer = may_enter(path) ? ask_open(at, path, flags) : NOT_OURS;                                \
    if (answer != NOT_OURS) return conclude(answer);                                                     \
    int fd = native;                                                                                     \
    if (fd < 0 && errno == ENOTDIR && is_servers_file(at)) answer = ask_open(at, path, flags);           \
    return answer == NOT_OURS ? fd : conclude(answer);                                                   \
  }

// A mode that the caller did not pass is a register's leftover, which libc ignores.
#define MODE ({ va_list more; va_start(more, flags); unsigned mode = va_arg(more, unsigned); va_end(more); mode; })

EXPORTED int open(const char *path, int flags, ...) OPENS(AT_FDCWD, NEXT(open)(path, flags, MODE))
EXPORTED int open64(const char *path, int flags, ...) OPENS(AT_FDCWD, NEXT(open64)(path, flags, MODE))
EXPORTED int __open_2(const char *path, int flags) OPENS(AT_FDCWD, NEXT(__open_2)(path, flags))
EXPORTED int __open64_2(const char *path, int flags) OPENS(AT_FDCWD, NEXT(__open64_2)(path, flags))
EXPORTED int openat(int at, const char *path, int flags, ...) OPENS(at, NEXT(openat)(at, path, flags, MODE))
EXPORTED int openat64(int at, const char *path, int flags, ...) OPENS(at, NEXT(openat64)(at, path, flags, MODE))
EXPORTED int __openat_2(int at, const char *path, int flags) OPENS(at, NEXT(__openat_2)(at, path, flags))
EXPORTED int __openat64_2(int at, const char *path, int flags) OPENS(at, NEXT(__openat64_2)(at, path, flags))

static int flags_of(const char *mode) {
  int flags = mode[0] == 'r' ? O_RDONLY : mode[0] == 'w' ? O_WRONLY | O_CREAT | O_TRUNC : O_WRONLY | O_CREAT;
  for (; *mode && *mode != ','; mode++) {
    if (*mode == '+') flags = (flags & ~O_WRONLY) | O_RDWR;
    if (*mode == 'e') flags |= O_CLOEXEC;
    if (*mode == 'x') flags |= O_EXCL;
  }
  return flags;
}

static void *open_stream(const char *path, const char *mode, void *(*native)(const char *, const char *)) {
  long fd = may_enter(path) ? ask_open(AT_FDCWD, path, flags_of(mode)) : NOT_OURS;
  if (fd == NOT_OURS) return native(path, mode);
  void *stream = conclude(fd) < 0 ? 0 : fdopen(fd, mode);
  if (!stream) SYSTEM_CALL(SYS_CLOSE, fd);
  return stream;
}

EXPORTED void *fopen(const char *path, const char *mode) { return open_stream(path, mode, NEXT(fopen)); }
EXPORTED void *fopen64(const char *path, const char *mode) { return open_stream(path, mode, NEXT(fopen64)); }

// Inspecting has no effects, so libc goes first, and proves that the path can be read. The server may then overrule it.

static _Bool shows_servers_file(const struct question *q, long result) {
  const struct {
    unsigned stx_mask, stx_blksize, stx_attributes[2], stx_nlink, stx_uid, stx_gid;
    unsigned short stx_mode;
  } *statx = (void *)q->buffer;
  const struct stat *stat = (void *)q->buffer;
  const char link[] = "/memfd:pumice:";
  switch (q->op) {
  case STAT: return is_servers(stat->st_mode, stat->st_nlink);
  case STATX: return is_servers(statx->stx_mode, statx->stx_nlink);
  case READLINK: return result >= (long)sizeof link && starts_with((char *)q->buffer, link);
  default: return 0;
  }
}

static long review(long result, int errno_before, struct question q) {
  if (result < 0 && errno == EFAULT) return result;
  _Bool by_descriptor = result < 0 ? errno == ENOTDIR && is_servers_file(q.fd) : shows_servers_file(&q, result);
  long answer = by_descriptor || may_enter((char *)q.path) ? ask(q) : NOT_OURS;
  if (answer == NOT_OURS) return result;
  errno = errno_before;
  return conclude(answer);
}

#define INSPECTS(native, ...)                                             \
  {                                                                       \
    int errno_before = errno;                                             \
    return review(native, errno_before, (struct question){__VA_ARGS__});  \
  }

#define STATS(native, at, path, flags) INSPECTS(native, STAT, at, (word)(path), flags, .buffer = (word)into)
#define STAT_FAMILY(stat, lstat, fstat, fstatat)                                                                                    \
  EXPORTED int stat(const char *path, void *into) STATS(NEXT(stat)(path, into), AT_FDCWD, path, 0)                                  \
  EXPORTED int lstat(const char *path, void *into) STATS(NEXT(lstat)(path, into), AT_FDCWD, path, AT_SYMLINK_NOFOLLOW)              \
  EXPORTED int fstat(int fd, void *into) STATS(NEXT(fstat)(fd, into), fd, 0, AT_EMPTY_PATH)                                         \
  EXPORTED int fstatat(int at, const char *path, void *into, int flags) STATS(NEXT(fstatat)(at, path, into, flags), at, path, flags)
STAT_FAMILY(stat, lstat, fstat, fstatat)
STAT_FAMILY(stat64, lstat64, fstat64, fstatat64)

// Programs that were built for glibc before 2.33 call these, with the version of a structure that has only one.
#define OLD_STAT_FAMILY(stat, lstat, fstat, fstatat)                                                                                \
  EXPORTED int stat(int v, const char *path, void *into) STATS(NEXT(stat)(v, path, into), AT_FDCWD, path, 0)                        \
  EXPORTED int lstat(int v, const char *path, void *into) STATS(NEXT(lstat)(v, path, into), AT_FDCWD, path, AT_SYMLINK_NOFOLLOW)    \
  EXPORTED int fstat(int v, int fd, void *into) STATS(NEXT(fstat)(v, fd, into), fd, 0, AT_EMPTY_PATH)                               \
  EXPORTED int fstatat(int v, int at, const char *path, void *into, int flags) STATS(NEXT(fstatat)(v, at, path, into, flags), at, path, flags)
OLD_STAT_FAMILY(__xstat, __lxstat, __fxstat, __fxstatat)
OLD_STAT_FAMILY(__xstat64, __lxstat64, __fxstat64, __fxstatat64)

EXPORTED int statx(int at, const char *path, int flags, unsigned mask, void *into)
    INSPECTS(NEXT(statx)(at, path, flags, mask, into), STATX, at, (word)path, flags, .buffer = (word)into)

EXPORTED int access(const char *path, int mode) INSPECTS(NEXT(access)(path, mode), ACCESS, AT_FDCWD, (word)path, 0, mode)
EXPORTED int eaccess(const char *path, int mode) INSPECTS(NEXT(eaccess)(path, mode), ACCESS, AT_FDCWD, (word)path, 0, mode)
EXPORTED int euidaccess(const char *path, int mode) INSPECTS(NEXT(euidaccess)(path, mode), ACCESS, AT_FDCWD, (word)path, 0, mode)
EXPORTED int faccessat(int at, const char *path, int mode, int flags) INSPECTS(NEXT(faccessat)(at, path, mode, flags), ACCESS, at, (word)path, flags, mode)

EXPORTED long getxattr(const char *path, const char *name, void *into, word size)
    INSPECTS(NEXT(getxattr)(path, name, into, size), GET_ATTRIBUTE, AT_FDCWD, (word)path)
EXPORTED long lgetxattr(const char *path, const char *name, void *into, word size)
    INSPECTS(NEXT(lgetxattr)(path, name, into, size), GET_ATTRIBUTE, AT_FDCWD, (word)path, AT_SYMLINK_NOFOLLOW)

#define READS_LINK(native, at) INSPECTS(native, READLINK, at, (word)path, .buffer = (word)into, size)
EXPORTED long readlink(const char *path, char *into, word size) READS_LINK(NEXT(readlink)(path, into, size), AT_FDCWD)
EXPORTED long readlinkat(int at, const char *path, char *into, word size) READS_LINK(NEXT(readlinkat)(at, path, into, size), at)
EXPORTED long __readlink_chk(const char *path, char *into, word size, word room) READS_LINK(NEXT(__readlink_chk)(path, into, size, room), AT_FDCWD)
EXPORTED long __readlinkat_chk(int at, const char *path, char *into, word size, word room) READS_LINK(NEXT(__readlinkat_chk)(at, path, into, size, room), at)

// Node.js and older Rust reach statx this way.
EXPORTED long syscall(long number, word a, word b, word c, word d, word e, word f) {
  if (number == SYS_STATX) INSPECTS(NEXT(syscall)(number, a, b, c, d, e, f), STATX, (int)a, b, (int)c, .buffer = e)
  __attribute__((musttail)) return NEXT(syscall)(number, a, b, c, d, e, f); // it may be a clone, or switch stacks
}

EXPORTED char *realpath(const char *path, char *into);

// The server follows its own links. One of them may lead back to the host's files.
__attribute__((noinline)) static char *resolve(const char *path, char *into) {
  char resolved[PATH_MAX];
  long size = ask((struct question){RESOLVE, AT_FDCWD, (word)path, .buffer = (word)resolved, sizeof resolved - 1});
  if (size == NOT_OURS) return NEXT(realpath)(path, into);
  if (conclude(size) < 0) return 0;
  resolved[size] = 0;
  if (ask((struct question){ACCESS, AT_FDCWD, (word)resolved}) == NOT_OURS) return NEXT(realpath)(resolved, into);
  if (!into) into = malloc(size + 1);
  if (into) append(into, into + size + 1, resolved);
  return into;
}

EXPORTED char *realpath(const char *path, char *into) { return may_enter(path) ? resolve(path, into) : NEXT(realpath)(path, into); }

EXPORTED char *canonicalize_file_name(const char *path) { return may_enter(path) ? resolve(path, 0) : NEXT(canonicalize_file_name)(path); }

EXPORTED char *__realpath_chk(const char *path, char *into, word room) {
  return room >= PATH_MAX && may_enter(path) ? resolve(path, into) : NEXT(__realpath_chk)(path, into, room);
}

typedef void *mapper(void *at, word size, int access, int flags, int fd, long offset);

// HIP maps managed memory in this way. With a free page after it, an overrun cannot land in the next allocation unseen.
static void *map_apart(word size, int access, int flags, mapper *native) {
  const word page = 4096, whole = (size + page - 1) & -page;
  char *mapped = native(0, whole + page, access, flags, -1, 0);
  if (mapped != (void *)-1) SYSTEM_CALL(SYS_MUNMAP, mapped + whole, page);
  return mapped;
}

// The server checks a mapping of its file, which Linux then makes. The filter sends it those at high offsets anyway.
static void *map(void *at, word size, int access, int flags, int fd, long offset, mapper *native) {
  _Bool is_high = offset >= (long)HIGH_OFFSET;
  if (!is_high && (flags & (MAP_SHARED | MAP_ANONYMOUS)) == MAP_SHARED && is_servers_file(fd)) {
    long answer = ask((struct question){MMAP, fd, 0, flags, access, (word)at, size, offset});
    if (answer != NOT_OURS) return (void *)conclude(answer);
  }
  if (!at && (long)size > 0 && access & PROT_WRITE && flags == (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE) && spaces_mappings())
    return map_apart(size, access, flags, native);
  if (flags & MAP_FIXED) tell_unmapping(at, size);
  void *mapped;
  do mapped = native(at, size, access, flags, fd, offset);
  while (is_high && mapped == (void *)-1 && errno == EINTR);
  return mapped;
}

EXPORTED void *mmap(void *at, word size, int access, int flags, int fd, long offset) { return map(at, size, access, flags, fd, offset, NEXT(mmap)); }
EXPORTED void *mmap64(void *at, word size, int access, int flags, int fd, long offset) { return map(at, size, access, flags, fd, offset, NEXT(mmap64)); }
