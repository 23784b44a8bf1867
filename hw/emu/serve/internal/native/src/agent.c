// The thread that changes a program's own memory atomically for its GPUs, and the notices of memory that it unmaps.
// Package agent describes the protocol, and a test holds the two against each other.
#include "preload.h"

#include <stdarg.h>

enum { PAGE = 4096, WATCHED_SPAN = 2 << 20, WATCHED = 1 << 14 };
enum : word { OPEN_REQUEST = 0x40084bfc, UNMAP_REQUEST = 0x40104bfb };
enum { IDLE, POSTED, TAKEN };
enum { EXPECT, COMPARE_SWAP, SWAP, ADD, AND, OR, XOR, MIN, MAX, SIGNED_MIN, SIGNED_MAX, INCREMENT, DECREMENT, ADD_FLOAT };

struct update {
  word addr, data, second, old;
  unsigned op, bytes;
};

struct patch {
  unsigned char *page, data[PAGE], marks[PAGE];
};

static struct mailbox {
  _Atomic unsigned state, thread;
  unsigned spaces_mappings, patch_count, update_count, done;
  unsigned char watched[WATCHED];
  struct update updates[4096];
  struct patch patches[64];
} *mailbox;

static _Bool add_float(const struct update *u, word old, word *sum) {
  word sign = 1UL << (8 * u->bytes - 1), exponent = u->bytes == 4 ? 0xffUL << 23 : 0x7ffUL << 52;
  union { word bits; float narrow; double wide; } a = {old}, b = {u->data};
  if (u->bytes == 4) a.narrow += b.narrow;
  else a.wide += b.wide;
  *sum = a.bits;
#define IS_PLAIN(bits) (((bits) & ~sign) == 0 || (((bits) & exponent) != 0 && ((bits) & exponent) != exponent))
  return IS_PLAIN(old) && IS_PLAIN(u->data) && IS_PLAIN(*sum);
}

static _Bool find_next_value(const struct update *u, word old, word *next) {
  word sign = 1UL << (8 * u->bytes - 1), data = u->data;
  switch (u->op) {
  case EXPECT: return *next = data, old == u->second;
  case COMPARE_SWAP: return *next = old == u->second ? data : old, 1;
  case SWAP: return *next = data, 1;
  case ADD: return *next = old + data, 1;
  case AND: return *next = old & data, 1;
  case OR: return *next = old | data, 1;
  case XOR: return *next = old ^ data, 1;
  case MIN: return *next = data < old ? data : old, 1;
  case MAX: return *next = data > old ? data : old, 1;
  case SIGNED_MIN: return *next = (data ^ sign) < (old ^ sign) ? data : old, 1;
  case SIGNED_MAX: return *next = (data ^ sign) > (old ^ sign) ? data : old, 1;
  case INCREMENT: return *next = old >= data ? 0 : old + 1, 1;
  case DECREMENT: return *next = old == 0 || old > data ? data : old - 1, 1;
  case ADD_FLOAT: return add_float(u, old, next);
  default: return 0;
  }
}

static _Bool apply_update(struct update *u) {
  _Atomic unsigned *narrow = (void *)u->addr;
  _Atomic word *wide = (void *)u->addr;
  for (word old, next;;) {
    u->old = old = u->bytes == 4 ? *narrow : *wide;
    if (!find_next_value(u, old, &next)) return 0;
    unsigned narrow_old = old;
    if (u->bytes == 4 ? __c11_atomic_compare_exchange_strong(narrow, &narrow_old, next, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)
                      : __c11_atomic_compare_exchange_strong(wide, &old, next, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
      return 1;
  }
}

typedef word __attribute__((may_alias)) eight;
typedef unsigned __attribute__((may_alias)) four;

// The stores are volatile, so that none is widened to a neighbour.
static void apply_patch(const struct patch *p) {
  for (int at = 0; at < PAGE; at += 8) {
    word marks = *(eight *)&p->marks[at];
    if (marks == ~0UL) *(volatile eight *)&p->page[at] = *(eight *)&p->data[at];
    for (int half = at; marks != ~0UL && marks != 0; half += 4, marks >>= 32) {
      if ((unsigned)marks == ~0U) *(volatile four *)&p->page[half] = *(four *)&p->data[half];
      for (int i = half; (unsigned)marks != ~0U && (unsigned)marks != 0 && i < half + 4; i++)
        if (p->marks[i]) *(volatile unsigned char *)&p->page[i] = p->data[i];
    }
  }
}

// The thread has the rounding of the one that started it.
static void round_to_nearest(void) {
#if defined(__x86_64__)
  __builtin_ia32_ldmxcsr(0x1f80);
#else
  __asm__ volatile("msr fpcr, xzr");
#endif
}

// libc does not know of this thread, so it calls nothing.
static int serve(void *shared) {
  struct mailbox *m = shared;
  SYSTEM_CALL(SYS_PRCTL, PR_SET_NAME, "pumice-agent");
  round_to_nearest();
  for (;;) {
    unsigned posted = POSTED, done = 0;
    if (!__c11_atomic_compare_exchange_strong(&m->state, &posted, TAKEN, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
      SYSTEM_CALL(SYS_FUTEX, &m->state, FUTEX_WAIT, IDLE);
      continue;
    }
    for (unsigned i = 0; i < m->patch_count; i++) apply_patch(&m->patches[i]);
    while (done < m->update_count && apply_update(&m->updates[done])) done++;
    m->done = done;
    m->state = IDLE;
    SYSTEM_CALL(SYS_FUTEX, &m->state, FUTEX_WAKE, 1);
  }
}

IMPORTED int __clone(int (*run)(void *), void *stack, int flags, void *argument, ...);

// The process that owns the mailbox. A forked child has neither that nor the thread.
static long owner;

static struct mailbox *own_mailbox(void) { return mailbox && owner == SYSTEM_CALL(SYS_GETPID) ? mailbox : 0; }

// The thread takes no signal and keeps no process alive. A debugger does not stop it, so kernels go on at a breakpoint.
void start_agent(void) {
  static _Alignas(16) char stack[16 << 10];
  long fd = tell_server(OPEN_REQUEST, 0);
  if (fd < 0) return;
  struct mailbox *m = (void *)SYSTEM_CALL(SYS_MMAP, 0, sizeof *m, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  SYSTEM_CALL(SYS_CLOSE, fd);
  if ((long)m < 0) return;
  SYSTEM_CALL(SYS_MADVISE, m, sizeof *m, MADV_DONTFORK);
  word all = ~0UL, before;
  SYSTEM_CALL(SYS_RT_SIGPROCMASK, SIG_SETMASK, &all, &before, sizeof all);
  int errno_before = errno, flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_UNTRACED;
  int thread = __clone(serve, stack + sizeof stack, flags, m);
  errno = errno_before;
  SYSTEM_CALL(SYS_RT_SIGPROCMASK, SIG_SETMASK, &before, 0, sizeof before);
  m->thread = thread < 0 ? 0 : thread;
  mailbox = m;
  owner = SYSTEM_CALL(SYS_GETPID);
}

void tell_unmapping(void *at, word size) {
  word addr = (word)at, what[] = {addr, size};
  struct mailbox *m = addr % PAGE == 0 && addr + size > addr ? own_mailbox() : 0;
  for (word i = 0; m && i < WATCHED && i <= (addr % WATCHED_SPAN + size - 1) / WATCHED_SPAN; i++)
    if (m->watched[(addr / WATCHED_SPAN + i) % WATCHED]) {
      tell_server(UNMAP_REQUEST, what);
      return;
    }
}

_Bool spaces_mappings(void) { return own_mailbox() && mailbox->spaces_mappings; }

// It tells first, since another thread may be given the addresses as soon as they are free.
EXPORTED int munmap(void *at, word size) {
  tell_unmapping(at, size);
  return NEXT(munmap)(at, size);
}

EXPORTED void *mremap(void *at, word old_size, word new_size, int flags, ...) {
  va_list more;
  va_start(more, flags);
  void *to = va_arg(more, void *); // a register's leftover, unless the flags call for it
  va_end(more);
  char *now = NEXT(mremap)(at, old_size, new_size, flags, to);
  word kept = now == at ? (new_size + PAGE - 1) & -PAGE : 0;
  if (now == (void *)-1) return now;
  if (kept < old_size) tell_unmapping((char *)at + kept, old_size - kept);
  if (now != at) tell_unmapping(now, new_size);
  return now;
}
