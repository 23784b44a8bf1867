// A program that has nothing to do with a GPU, but for the mode "view". It prints "ok" at its end.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define CHECK(condition) (void)((condition) || (fprintf(stderr, "line %d: not %s: %m\n", __LINE__, #condition), exit(1), 0))

static volatile sig_atomic_t ticks;
static void tick(int signal) { ticks++; }

// No call below may fail, although the handler does not ask for restarts.
static void under_signals(const char *self) {
  CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL) == 0);
  CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL) == 0);
  while (ticks < 2000) {
    struct stat s;
    char link[PATH_MAX];
    CHECK(stat("/", &s) == 0 && access(self, R_OK) == 0 && readlink("/proc/self/exe", link, sizeof link) > 0);
    CHECK(stat("/sys/no/drm/here", &s) != 0 && errno == ENOENT); // a path that might have been a GPU's
    int fd = open(self, O_RDONLY);
    CHECK(fd >= 0 && fstat(fd, &s) == 0 && lseek(fd, 0, SEEK_DATA) == 0);
#ifndef STATIC
    void *mapped = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
    CHECK(mapped != MAP_FAILED && munmap(mapped, 1) == 0);
#endif
    DIR *folder = opendir("/");
    CHECK(close(fd) == 0 && folder && readdir(folder) && closedir(folder) == 0);
  }
}

static void bad_pointers(void) {
  struct stat s;
  const char *volatile none = NULL, *guarded = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(open(none, O_RDONLY) < 0 && errno == EFAULT);
  CHECK(stat(guarded, &s) < 0 && errno == EFAULT);
  CHECK(access(guarded, F_OK) < 0 && errno == EFAULT);
}

#ifdef GPU
static int is_render_node(const struct dirent *entry) { return entry->d_name[0] == 'r'; }

// Each of libc's ways to a file leads to the machine's two GPUs.
void view(void) {
  struct stat s;
  struct statx x;
  char text[PATH_MAX];
  int fd = open("/dev/kfd", O_RDWR);
  CHECK(fd >= 0 && fstat(fd, &s) == 0 && S_ISCHR(s.st_mode));
  CHECK(syscall(SYS_statx, AT_FDCWD, "/dev/kfd", 0, STATX_TYPE, &x) == 0 && S_ISCHR(x.stx_mode));
  CHECK(fstatat(fd, "", &s, AT_EMPTY_PATH) == 0 && S_ISCHR(s.st_mode));
  FILE *file = fopen("/sys/module/amdgpu/initstate", "re");
  CHECK(file && fgets(text, sizeof text, file) && strcmp(text, "live\n") == 0 && fclose(file) == 0);
  CHECK(!fopen("/sys/module/amdgpu/initstate", "w") && errno == EACCES);
  CHECK(realpath("/sys/class/kfd/kfd/topology/../topology", text) && strcmp(text, "/sys/devices/virtual/kfd/kfd/topology") == 0);

  struct dirent **entries;
  CHECK(scandir("/dev/dri", &entries, is_render_node, alphasort) == 2 && strcmp(entries[1]->d_name, "renderD129") == 0);
  free(entries[0]), free(entries[1]), free(entries);
  glob_t found;
  CHECK(glob("/sys/class/drm/card*/device/vendor", 0, NULL, &found) == 0 && found.gl_pathc == 2);
  globfree(&found);

  DIR *folder = fdopendir(open("/dev/dri", O_DIRECTORY));
  CHECK(folder && readdir(folder) && readdir(folder));
  long third = telldir(folder);
  CHECK(strcmp(readdir(folder)->d_name, "renderD128") == 0 && readdir(folder) && !readdir(folder));
  seekdir(folder, third);
  CHECK(fstatat(dirfd(folder), readdir(folder)->d_name, &s, 0) == 0 && S_ISCHR(s.st_mode) && closedir(folder) == 0);
}
#endif

int main(int argc, char **argv) {
  CHECK(argc == 2);
  if (strcmp(argv[1], "signals") == 0) under_signals(argv[0]);
  if (strcmp(argv[1], "pointers") == 0) bad_pointers();
#ifdef GPU
  if (strcmp(argv[1], "view") == 0) view();
#endif
  puts("ok");
}
