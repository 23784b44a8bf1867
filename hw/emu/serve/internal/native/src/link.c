// How the library sits among the program's others. It looks symbols up by itself, because dlsym may allocate, clears
// dlerror's message and is not safe in a signal handler, whereas open and stat are.
#include "preload.h"

enum { DT_NULL = 0, DT_STRTAB = 5, DT_SYMTAB = 6, DT_GNU_HASH = 0x6ffffef5, DT_VERSYM = 0x6ffffff0, PT_DYNAMIC = 2, RTLD_DEEPBIND = 8 };
enum { HIDDEN_VERSION = 0x8000, STT_FUNC = 2 };

struct dynamic {
  word d_tag, d_val;
};

struct symbol {
  unsigned st_name;
  unsigned char st_info, st_other;
  unsigned short st_shndx;
  word st_value, st_size;
};

struct link_map {
  word l_addr;
  char *l_name;
  const struct dynamic *l_ld;
  struct link_map *l_next;
};

struct segment {
  unsigned p_type, p_flags;
  word p_offset, p_vaddr, rest[4];
};

struct dl_phdr_info {
  word dlpi_addr;
  const char *dlpi_name;
  const struct segment *dlpi_phdr;
  unsigned short dlpi_phnum;
};

IMPORTED struct r_debug {
  int r_version;
  struct link_map *r_map;
} _r_debug;
IMPORTED int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, word, void *), void *);
extern const struct dynamic _DYNAMIC[] __attribute__((visibility("hidden")));

static struct link_map *self(void) {
  struct link_map *map = &_r_debug ? _r_debug.r_map : 0;
  while (map && map->l_ld != _DYNAMIC) map = map->l_next;
  return map;
}

static const void *table(const struct link_map *map, word tag) {
  for (const struct dynamic *d = map->l_ld; d && d->d_tag != DT_NULL; d++)
    if (d->d_tag == tag) return (void *)(d->d_val < map->l_addr ? map->l_addr + d->d_val : d->d_val); // the loader relocates only those that it can write
  return 0;
}

// lookup prefers a function's default version.
static const struct symbol *lookup(const struct link_map *map, const char *name) {
  const struct symbol *symbols = table(map, DT_SYMTAB), *older = 0;
  const unsigned *header = table(map, DT_GNU_HASH);
  const unsigned short *versions = table(map, DT_VERSYM);
  const char *names = table(map, DT_STRTAB);
  if (!header || header[0] == 0) return 0;
  unsigned hash = 5381, bucket_count = header[0], first_hashed = header[1], filter_words = header[2];
  for (const char *c = name; *c; c++) hash = hash * 33 + (unsigned char)*c;
  const unsigned *buckets = header + 4 + 2 * filter_words, *chains = buckets + bucket_count;
  for (unsigned i = buckets[hash % bucket_count]; i != 0; i = chains[i - first_hashed] & 1 ? 0 : i + 1) {
    const struct symbol *s = &symbols[i];
    if (s->st_shndx == 0 || (s->st_info & 0xf) != STT_FUNC || !equals(names + s->st_name, name)) continue;
    if (!versions || !(versions[i] & HIDDEN_VERSION)) return s;
    older = s;
  }
  return older;
}

#define AS_NAME(name) #name,
static const char names[REPLACED_COUNT][24] = {REPLACED(AS_NAME)};
static void *_Atomic found[REPLACED_COUNT];

// A program can call a function that its libc lacks only by having found ours.
static long missing(void) { return conclude(-ENOSYS); }

void *find_next(enum replaced index) {
  void *function = found[index];
  if (function) return function;
  for (struct link_map *map = self()->l_next; map; map = map->l_next) {
    const struct symbol *s = lookup(map, names[index]);
    if (s) return found[index] = (void *)(map->l_addr + s->st_value);
  }
  return missing;
}

struct search {
  const char *name;
  void *function;
};

static int search_object(struct dl_phdr_info *object, word size, void *data) {
  struct search *search = data;
  struct link_map map = {.l_addr = object->dlpi_addr};
  for (int i = 0; i < object->dlpi_phnum; i++)
    if (object->dlpi_phdr[i].p_type == PT_DYNAMIC) map.l_ld = (void *)(map.l_addr + object->dlpi_phdr[i].p_vaddr);
  if (!search->function && map.l_ld == _DYNAMIC) search->function = missing; // from here on
  else if (search->function) {
    const struct symbol *s = lookup(&map, search->name);
    if (s) search->function = (void *)(map.l_addr + s->st_value);
    return s != 0;
  }
  return 0;
}

// It keeps nothing, since the library may be closed.
void *find_elsewhere(const char *name) {
  struct search search = {name, 0};
  dl_iterate_phdr(search_object, &search);
  return search.function;
}

#ifdef TRACING
IMPORTED int dladdr1(void *address, void *info, struct link_map **map, int flags);

struct place place_of(void *address) {
  enum { RTLD_DL_LINKMAP = 2 };
  word info[4];
  struct link_map *map = 0;
  if (!dladdr1 || !dladdr1(address, info, &map, RTLD_DL_LINKMAP) || map->l_ld == _DYNAMIC) return (struct place){0};
  return (struct place){(word)address - map->l_addr, (word)map->l_name, length(map->l_name)};
}
#endif

// A library that is opened with RTLD_DEEPBIND, as Julia opens ROCm, finds libc's symbols before ours. So libc's own table
// is made to name our functions.
static void redirect_libc(void) {
  static _Atomic _Bool done;
  if (done) return;
  struct link_map *ours = self(), *libc = ours;
  while (libc && !lookup(libc, "gnu_get_libc_version")) libc = libc->l_next;
  long memory = SYSTEM_CALL(SYS_OPENAT, AT_FDCWD, "/proc/self/mem", O_WRONLY | O_CLOEXEC);
  for (enum replaced i = 0; libc && i < REPLACED_COUNT; i++) {
    const struct symbol *theirs = lookup(libc, names[i]);
    word value = ours->l_addr + lookup(ours, names[i])->st_value - libc->l_addr;
    if (theirs && find_next(i)) SYSTEM_CALL(SYS_PWRITE64, memory, &value, sizeof value, &theirs->st_value);
  }
  SYSTEM_CALL(SYS_CLOSE, memory);
  done = 1;
}

EXPORTED void *dlopen(const char *path, int flags) {
  if (flags & RTLD_DEEPBIND) redirect_libc();
  __attribute__((musttail)) return NEXT(dlopen)(path, flags); // it searches its caller's paths
}

// The loader calls this as it relocates the library, so before any constructor or sanitizer can see what it removes.
static void *cover_tracks(void) {
  // The server has passed the library and its name in the lowest free descriptors. No inherited one is close-on-exec.
  for (long fd = 0, flags; (flags = SYSTEM_CALL(SYS_FCNTL, fd, F_GETFD)) >= 0; fd++)
    if (flags & FD_CLOEXEC && is_servers_file(fd)) SYSTEM_CALL(SYS_CLOSE, fd);
  // That name now leads nowhere. Debuggers, and ASan's check that it comes first, pass over a library with none.
  struct link_map *map = self();
  if (map) map->l_name[0] = 0;
  return missing;
}

static long at_relocation(void) __attribute__((ifunc("cover_tracks")));
__attribute__((used, retain)) static long (*const relocated)(void) = at_relocation;
