// libc's functions that list folders. Linux cannot list one of the server's, so such a stream is the library's own.
#include "preload.h"

struct dirent {
  word d_ino;
  long d_off;
  unsigned short d_reclen;
  unsigned char d_type;
  char d_name[256];
};

typedef struct stream {
  word zero;
  struct stream *self; // where glibc keeps the size of its buffer
  int fd;
  long position, used, filled;
  _Alignas(8) char records[4096];
} DIR;

static _Bool is_own(const DIR *folder) { return folder && folder->self == folder; }

static long read_records(int fd, void *into, word size) {
  long answer = ask((struct question){READ_DIR, fd, 0, AT_EMPTY_PATH, .buffer = (word)into, size});
  return answer == NOT_OURS ? SYSTEM_CALL(SYS_GETDENTS64, fd, into, size) : answer;
}

// The list of PCI devices is the host's, to which the server adds the GPUs.
static _Bool is_listed_by_server(int fd) {
  static _Atomic word bus_device, bus_inode;
  struct stat s;
  if (!bus_inode) {
    _Bool exists = SYSTEM_CALL(SYS_NEWFSTATAT, AT_FDCWD, "/sys/bus/pci/devices", &s, 0) == 0;
    bus_device = exists ? s.st_dev : 0;
    bus_inode = exists ? s.st_ino : ~0UL;
  }
  if (SYSTEM_CALL(SYS_FSTAT, fd, &s) != 0) return 0;
  if (!is_servers(s.st_mode, s.st_nlink)) return s.st_dev == bus_device && s.st_ino == bus_inode;
  return ask((struct question){STAT, fd, 0, AT_EMPTY_PATH, .buffer = (word)&s}) == 0 && (s.st_mode & S_IFMT) == S_IFDIR;
}

static DIR *new_stream(int fd) {
  DIR *folder = malloc(sizeof *folder);
  if (!folder) return 0;
  folder->self = folder, folder->fd = fd;
  folder->zero = folder->position = folder->used = folder->filled = 0;
  return folder;
}

EXPORTED DIR *fdopendir(int fd) { return is_listed_by_server(fd) ? new_stream(fd) : NEXT(fdopendir)(fd); }

static _Bool may_be_listed_by_server(const char *path) {
  if (may_enter(path)) return 1;
  for (; (long)path >= 4096 && *path; path++)
    if (starts_with(path, "pci/devices")) return 1;
  return 0;
}

EXPORTED DIR *opendir(const char *path) {
  if (!may_be_listed_by_server(path)) return NEXT(opendir)(path);
  int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
  long fd = ask_open(AT_FDCWD, path, flags);
  if (fd == NOT_OURS) fd = SYSTEM_CALL(SYS_OPENAT, AT_FDCWD, path, flags);
  DIR *folder = conclude(fd) < 0 ? 0 : fdopendir(fd);
  if (!folder) SYSTEM_CALL(SYS_CLOSE, fd);
  return folder;
}

EXPORTED int closedir(DIR *folder) {
  if (!is_own(folder)) return NEXT(closedir)(folder);
  int fd = folder->fd;
  folder->self = 0;
  free(folder);
  return conclude(SYSTEM_CALL(SYS_CLOSE, fd));
}

static struct dirent *read_entry(DIR *folder) {
  if (folder->used >= folder->filled) {
    folder->used = 0;
    folder->filled = conclude(read_records(folder->fd, folder->records, sizeof folder->records));
    if (folder->filled <= 0) return 0;
  }
  struct dirent *entry = (void *)(folder->records + folder->used);
  folder->used += entry->d_reclen;
  folder->position = entry->d_off;
  return entry;
}

EXPORTED struct dirent *readdir(DIR *folder) { return is_own(folder) ? read_entry(folder) : NEXT(readdir)(folder); }
EXPORTED struct dirent *readdir64(DIR *folder) { return is_own(folder) ? read_entry(folder) : NEXT(readdir64)(folder); }

static struct dirent *copy_entry(struct dirent *to, const struct dirent *from) {
  to->d_ino = from->d_ino, to->d_off = from->d_off, to->d_reclen = from->d_reclen, to->d_type = from->d_type;
  append(to->d_name, to->d_name + sizeof to->d_name, from->d_name);
  return to;
}

static int read_entry_into(DIR *folder, struct dirent *into, struct dirent **result) {
  struct dirent *entry = read_entry(folder);
  *result = entry ? copy_entry(into, entry) : 0;
  return folder->filled < 0 ? errno : 0;
}

EXPORTED int readdir_r(DIR *folder, struct dirent *into, struct dirent **result) {
  return (is_own(folder) ? read_entry_into : NEXT(readdir_r))(folder, into, result);
}

EXPORTED int readdir64_r(DIR *folder, struct dirent *into, struct dirent **result) {
  return (is_own(folder) ? read_entry_into : NEXT(readdir64_r))(folder, into, result);
}

EXPORTED void seekdir(DIR *folder, long position) {
  if (!is_own(folder)) return NEXT(seekdir)(folder, position);
  SYSTEM_CALL(SYS_LSEEK, folder->fd, position, SEEK_SET);
  folder->position = position;
  folder->used = folder->filled = 0;
}

EXPORTED void rewinddir(DIR *folder) { is_own(folder) ? seekdir(folder, 0) : NEXT(rewinddir)(folder); }
EXPORTED long telldir(DIR *folder) { return is_own(folder) ? folder->position : NEXT(telldir)(folder); }
EXPORTED int dirfd(DIR *folder) { return is_own(folder) ? folder->fd : NEXT(dirfd)(folder); }

EXPORTED long getdents64(int fd, void *into, word size) {
  return is_listed_by_server(fd) ? conclude(read_records(fd, into, size)) : NEXT(getdents64)(fd, into, size);
}

typedef int selector(const struct dirent *), comparer(const void *, const void *);
typedef int scanner(const char *path, struct dirent ***list, selector *, comparer *);
IMPORTED void qsort(void *, word count, word size, comparer *);

static int scan_own(DIR *folder, struct dirent ***result, selector *selects, comparer *compare) {
  struct dirent **list = 0;
  int count = 0;
  for (struct dirent *entry; (entry = read_entry(folder));) {
    if (selects && !selects(entry)) continue;
    struct dirent *copy = malloc(sizeof *copy), **longer = copy ? realloc(list, (count + 1) * sizeof *list) : 0;
    if (!longer) {
      while (count > 0) free(list[--count]);
      free(list), free(copy);
      return conclude(-ENOMEM);
    }
    list = longer;
    list[count++] = copy_entry(copy, entry);
  }
  if (compare && count > 1) qsort(list, count, sizeof *list, compare);
  *result = list;
  return count;
}

static int scan(const char *path, struct dirent ***list, selector *selects, comparer *compare, scanner *native) {
  if (!may_be_listed_by_server(path)) return native(path, list, selects, compare);
  DIR *folder = opendir(path);
  if (!folder) return -1;
  int count = is_own(folder) ? scan_own(folder, list, selects, compare) : native(path, list, selects, compare);
  closedir(folder);
  return count;
}

EXPORTED int scandir(const char *path, struct dirent ***list, selector *s, comparer *c) { return scan(path, list, s, c, NEXT(scandir)); }
EXPORTED int scandir64(const char *path, struct dirent ***list, selector *s, comparer *c) { return scan(path, list, s, c, NEXT(scandir64)); }

enum { GLOB_ALTDIRFUNC = 1 << 9 };

typedef struct {
  word gl_pathc, gl_pathv, gl_offs, gl_flags;
  void *gl_closedir, *gl_readdir, *gl_opendir, *gl_lstat, *gl_stat;
} glob_t;

typedef int globber(const char *pattern, int flags, void *on_error, glob_t *);
EXPORTED int fstatat(int at, const char *path, void *into, int flags);

static int stat_path(const char *path, void *into) { return fstatat(AT_FDCWD, path, into, 0); }
static int lstat_path(const char *path, void *into) { return fstatat(AT_FDCWD, path, into, AT_SYMLINK_NOFOLLOW); }

static int expand(const char *pattern, int flags, void *on_error, glob_t *found, globber *native) {
  if (found && !(flags & GLOB_ALTDIRFUNC) && may_be_listed_by_server(pattern)) {
    found->gl_closedir = closedir, found->gl_readdir = readdir, found->gl_opendir = opendir;
    found->gl_lstat = lstat_path, found->gl_stat = stat_path;
    flags |= GLOB_ALTDIRFUNC;
  }
  return native(pattern, flags, on_error, found);
}

EXPORTED int glob(const char *pattern, int flags, void *on_error, glob_t *found) { return expand(pattern, flags, on_error, found, NEXT(glob)); }
EXPORTED int glob64(const char *pattern, int flags, void *on_error, glob_t *found) { return expand(pattern, flags, on_error, found, NEXT(glob64)); }
