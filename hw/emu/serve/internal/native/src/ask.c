// Which calls may concern a GPU, and how the server is asked about them.
#include "preload.h"

long ask(struct question q) {
  long answer = tell_server(QUESTION_REQUEST, &q);
  return answer == -ENOSYS ? NOT_OURS : answer; // the server has gone
}

long conclude(long answer) {
  if (answer >= 0) return answer;
  errno = -answer;
  return -1;
}

_Bool starts_with(const char *text, const char *start) {
  while (*start && *start == *text) start++, text++;
  return !*start;
}

word length(const char *text) {
  word n = 0;
  while (text[n]) n++;
  return n;
}

_Bool equals(const char *a, const char *b) { return starts_with(a, b) && !a[length(b)]; }

char *append(char *to, const char *end, const char *text) {
  while (*text && to + 1 < end) *to++ = *text++;
  *to = 0;
  return to;
}

static _Bool is_part(const char *path, const char *name) {
  return starts_with(path, name) && (path[length(name)] == '/' || path[length(name)] == 0);
}

// Every path of the server's has one of these parts, or one with the colons of a device's number or PCI address.
static _Bool is_telling(const char *part) {
  static const char telling[][8] = {"kfd", "dri", "drm", "amdgpu", "modules", "pumice", "fdinfo", "maps"};
  for (word i = 0; i < sizeof telling / sizeof *telling; i++)
    if (is_part(part, telling[i])) return 1;
  int colons = 0;
  for (const char *c = part; *c && *c != '/'; c++) colons += *c == ':';
  return colons == 2 || starts_with(part, "226:");
}

_Bool may_enter(const char *path) {
  if ((long)path < 4096) return 0; // Linux has an error for it
  _Bool in_system = path[0] != '/';
  for (const char *part = path; *part; part++) {
    if (part != path && part[-1] != '/') continue;
    if (in_system && is_telling(part)) return 1;
    in_system |= is_part(part, "dev") || is_part(part, "sys") || is_part(part, "proc");
  }
  return 0;
}

// The server's files are memory files with the sticky bit.
_Bool is_servers(unsigned mode, word links) { return (mode & (S_IFMT | S_ISVTX)) == (S_IFREG | S_ISVTX) && links == 0; }

_Bool is_servers_file(int fd) {
  struct stat s;
  return fd >= 0 && SYSTEM_CALL(SYS_FSTAT, fd, &s) == 0 && is_servers(s.st_mode, s.st_nlink);
}
