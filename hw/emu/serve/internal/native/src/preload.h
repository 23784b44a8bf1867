// The library that the server has glibc's loader put into every program of a job. It stands before libc's functions that
// name files, and asks the server about the few calls that may concern a GPU. All others go straight on, and never wait.
#pragma once
#include "linux.h"

#pragma GCC visibility push(hidden)

// The functions of libc that the library stands before. On 64-bit Linux each one that ends in 64 equals its plain form.
#define REPLACED(X)                                                                                                      \
  X(open) X(open64) X(__open_2) X(__open64_2) X(openat) X(openat64) X(__openat_2) X(__openat64_2) X(fopen) X(fopen64)       \
  X(stat) X(stat64) X(lstat) X(lstat64) X(fstat) X(fstat64) X(fstatat) X(fstatat64) X(statx)                               \
  X(__xstat) X(__xstat64) X(__lxstat) X(__lxstat64) X(__fxstat) X(__fxstat64) X(__fxstatat) X(__fxstatat64)                \
  X(access) X(eaccess) X(euidaccess) X(faccessat) X(getxattr) X(lgetxattr)                                               \
  X(readlink) X(readlinkat) X(__readlink_chk) X(__readlinkat_chk) X(realpath) X(__realpath_chk) X(canonicalize_file_name) \
  X(mmap) X(mmap64) X(munmap) X(mremap) X(syscall)                                                                       \
  X(opendir) X(fdopendir) X(closedir) X(readdir) X(readdir64) X(readdir_r) X(readdir64_r) X(rewinddir) X(seekdir)          \
  X(telldir) X(dirfd) X(getdents64) X(scandir) X(scandir64) X(glob) X(glob64)                                             \
  X(gethostname) X(__gethostname_chk) X(uname) X(getaddrinfo) X(gethostbyname)                                            \
  X(getenv) X(dlopen) X(_exit) X(_Exit) X(quick_exit) WHEN_TRACING(X)

// find_hip finds a function of HIP's. In a traced job, what it gives tells the server of the call.
#ifdef TRACING
#define WHEN_TRACING(X) X(dlsym)
void *find_hip(const char *name);

// These are given the first arguments of each traced call, and after_hip only of one that succeeds.
void before_hip(const char *name, word a);
void after_hip(const char *name, word a, word b, word c, word d);

// A place is an hsatool.Caller. It is zero for an address in this library, or in none.
struct place {
  word offset, file, file_length;
};
struct place place_of(void *address);
#else
#define WHEN_TRACING(X)
#define find_hip find_elsewhere
#endif

#define AS_INDEX(name) INDEX_OF_##name,
enum replaced { REPLACED(AS_INDEX) REPLACED_COUNT };

// NEXT is the function that the program would have called without this library.
#define NEXT(name) ((__typeof__(&name))find_next(INDEX_OF_##name))
void *find_next(enum replaced);

// find_elsewhere finds a function in any other library, even one that was opened privately.
void *find_elsewhere(const char *name);

// A question is a call that the server may answer. Its fields are those of intercept.Call.
enum op { MMAP = 2, OPEN, STAT, STATX, ACCESS, READLINK, READ_DIR, GET_ATTRIBUTE, RESOLVE = 11, EXIT, LAUNCHING, LAUNCHED };
struct question {
  word op, fd, path, flags, mode, buffer, size, offset;
};
enum : word { QUESTION_REQUEST = 0x40404bfd, HIGH_OFFSET = 1UL << 56 };

// NOT_OURS is the answer when the call is libc's to make. Other errors are negated numbers too.
enum { NOT_OURS = -EBADF };
long ask(struct question);

_Bool may_enter(const char *path);
_Bool is_servers(unsigned mode, word links);
_Bool is_servers_file(int fd);

// conclude makes an answer into what libc returns.
long conclude(long answer);

long ask_open(int at, const char *path, int flags);
void watch_exit(void);

// library_path gives a name by which the loader finds a library of the server's, or 0 if it has none. It keeps the file open.
char *library_path(char *to, const char *end, const char *library, long *fd);

void start_agent(void);
void tell_unmapping(void *at, word size);
_Bool spaces_mappings(void);

_Bool equals(const char *a, const char *b);
_Bool starts_with(const char *text, const char *start);
word length(const char *text);
// append copies as much as fits before end, and returns where its terminator is.
char *append(char *to, const char *end, const char *text);

#pragma GCC visibility pop

// These are weak, since a program need not have libc.
#define IMPORTED extern __attribute__((weak, visibility("default")))
IMPORTED int *__errno_location(void);
IMPORTED void *malloc(word);
IMPORTED void *realloc(void *, word);
IMPORTED void free(void *);
#define errno (*__errno_location())
