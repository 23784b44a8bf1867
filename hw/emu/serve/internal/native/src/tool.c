// A library that ROCr loads as a tool. It tells the server what the driver cannot see: the sizes that a program
// asks for, when it frees or unpins them, its code objects, and which signals it has seen complete.
// It also stops the program from spinning while it waits, on a core that the emulator needs. It needs no ROCm headers.
#include "note.h"

typedef int status; // hsa_status_t; zero is success

// ROCr's tables of functions have kept their order, but for one insertion. A test holds these places against its headers.
enum {
  CORE_TABLE = 2,      // in HsaApiTable, counted in pointers
  EXTENSION_TABLE = 3,
  GET_EXTENSION = 100, // in CoreApiTable
  FREEZE = 88,
  ISA_FROM_NAME = 75,
  ADD_RELAXED = 25,
  ADD_RELEASE = 26,
  SIGNAL_CREATE = 39,
  SIGNAL_DESTROY = 40,
  LOAD_RELAXED = 41,
  LOAD_ACQUIRE = 42,
  WAIT_RELAXED = 45,
  WAIT_ACQUIRE = 46,
  GROUP_CREATE = 106,
  WAIT_BLOCKED = 0,    // an hsa_wait_state_t
  EQUAL = 0,           // these three are an hsa_signal_condition_t
  UNEQUAL = 1,
  LESS = 2,
  VALUE = 1,           // these two are in amd_signal_t
  MAILBOX = 2,
  POOL_ALLOCATE = 15,  // in AmdExtTable
  POOL_FREE = 16,
  COPY = 17,
  COPY_ON_ENGINE = 18, // these two are as in version 2 of the table
  COPY_RECT = 42,
  ASYNC_HANDLER = 9,
  WAIT_ANY = 11,
  LOCK = 22,           // these six lie INSERTED further on in version 2 of the table
  UNLOCK = 23,
  AMD_SIGNAL_CREATE = 33,
  LOCK_TO_POOL = 42,
  VALUE_POINTER = 45,
  SET_ATTRIBUTES = 46,
  ACCESSIBLE = 0x200,  // an hsa_amd_svm_attribute_t
  INSERTED = 2,
  OLD_TABLE_SIZE = 50, // of version 1 as ROCm 5.2 has it
  LOADER_EXTENSION = 0x201,
  EACH_CODE = 3,       // in the loader's table
  CODE_INFO = 4,
  INFO_MEMORY_BASE = 5,
  INFO_MEMORY_SIZE = 6,
  INFO_LOAD_BASE = 9,
};

static status (*next_allocate)(word pool, word size, unsigned flags, word *addr);
static status (*next_free)(word addr);
static status (*next_freeze)(word executable, const char *options);
static status (*get_extension)(unsigned short extension, unsigned short version, word size, void *table);

static status allocate(word pool, word size, unsigned flags, word *addr) {
  status result = next_allocate(pool, size, flags, addr);
  if (result == 0) tell(ALLOCATED, *addr, size, 0);
  return result;
}

// It tells first, since another thread may be given the address as soon as it is free.
static status release(word addr) {
  if (addr != 0) tell(FREED, addr, 0, 0);
  return next_free(addr);
}

static status describe(word executable, word code, void *loader) {
  status (*info)(word code, int what, word *value) = ((void **)loader)[CODE_INFO];
  word base, object, size;
  if (info(code, INFO_LOAD_BASE, &base) == 0 && info(code, INFO_MEMORY_BASE, &object) == 0 && info(code, INFO_MEMORY_SIZE, &size) == 0)
    tell(LOADED, base, size, object);
  return 0;
}

// Code reaches the GPU's memory only when its executable is frozen.
static status freeze(word executable, const char *options) {
  void *loader[CODE_INFO + 1];
  status result = next_freeze(executable, options);
  if (result == 0 && get_extension(LOADER_EXTENSION, 1, sizeof loader, loader) == 0) {
    status (*each_code)(word executable, status (*visit)(word, word, void *), void *data) = loader[EACH_CODE];
    each_code(executable, describe, loader);
  }
  return result;
}

static _Bool tells_of_signals;
static status (*next_create)(long value, unsigned count, word agents, word *signal);
static status (*next_amd_create)(long value, unsigned count, word agents, word attributes, word *signal);
static status (*next_destroy)(word signal);
static long (*next_load_relaxed)(word signal);
static long (*next_load_acquire)(word signal);
static status (*next_handler)(word signal, int condition, long value, word handler, word data);
static unsigned (*next_wait_any)(unsigned count, word *signals, word conditions, word values, word timeout, int state, long *value);
static status (*next_group_create)(unsigned count, word *signals, unsigned consumers, word agents, word group);
static status (*next_value_pointer)(word signal, word pointer);

static long seen(word signal, long value) {
  if (tells_of_signals) tell(SEEN, signal, 0, value);
  return value;
}

static status create(long value, unsigned count, word agents, word *signal) {
  status result = next_create(value, count, agents, signal);
  if (result == 0) tell(WATCHING, *signal, 0, 1);
  return result;
}

static status amd_create(long value, unsigned count, word agents, word attributes, word *signal) {
  status result = next_amd_create(value, count, agents, attributes, signal);
  if (result == 0) tell(WATCHING, *signal, 0, 1);
  return result;
}

static status destroy(word signal) {
  tell(WATCHING, signal, 0, 0);
  return next_destroy(signal);
}

static long load_relaxed(word signal) { return seen(signal, next_load_relaxed(signal)); }

static long load_acquire(word signal) { return seen(signal, next_load_acquire(signal)); }

static status set_handler(word signal, int condition, long value, word handler, word data) {
  tell(AWAITING, signal, 0, 0);
  return next_handler(signal, condition, value, handler, data);
}

static unsigned wait_any(unsigned count, word *signals, word conditions, word values, word timeout, int state, long *value) {
  long own;
  if (!value) value = &own;
  unsigned index = next_wait_any(count, signals, conditions, values, timeout, state, value);
  if (index < count) seen(signals[index], *value);
  return index;
}

// After these two the program can look at a signal unseen.
static status group_create(unsigned count, word *signals, unsigned consumers, word agents, word group) {
  status result = next_group_create(count, signals, consumers, agents, group);
  for (unsigned i = 0; result == 0 && i < count; i++) tell(WATCHING, signals[i], 0, 0);
  return result;
}

static status value_pointer(word signal, word pointer) {
  tell(WATCHING, signal, 0, 0);
  return next_value_pointer(signal, pointer);
}

// ROCr looks at a copy's dependencies by itself, and leaves out the wait for one that has just completed.
static status (*next_copy)(word dst, word dst_agent, word src, word src_agent, word size, unsigned count, word *signals, word done);
static status (*next_copy_on_engine)(word dst, word dst_agent, word src, word src_agent, word size, unsigned count, word *signals,
                                     word done, int engine, _Bool force);
static status (*next_copy_rect)(word dst, word dst_offset, word src, word src_offset, word range, word agent, int direction,
                                unsigned count, word *signals, word done);

static void depend_on(unsigned count, word *signals) {
  for (unsigned i = 0; signals && i < count; i++) tell(AWAITING, signals[i], 0, 0);
}

static status copy(word dst, word dst_agent, word src, word src_agent, word size, unsigned count, word *signals, word done) {
  depend_on(count, signals);
  return next_copy(dst, dst_agent, src, src_agent, size, count, signals, done);
}

static status copy_on_engine(word dst, word dst_agent, word src, word src_agent, word size, unsigned count, word *signals,
                             word done, int engine, _Bool force) {
  depend_on(count, signals);
  return next_copy_on_engine(dst, dst_agent, src, src_agent, size, count, signals, done, engine, force);
}

static status copy_rect(word dst, word dst_offset, word src, word src_offset, word range, word agent, int direction,
                        unsigned count, word *signals, word done) {
  depend_on(count, signals);
  return next_copy_rect(dst, dst_offset, src, src_offset, range, agent, direction, count, signals, done);
}

typedef long waiter(word signal, int condition, long value, word timeout, int state);
static waiter *next_wait_relaxed, *next_wait_acquire;

static _Bool is_met(int condition, long found, long value) {
  return condition == EQUAL ? found == value : condition == UNEQUAL ? found != value : condition == LESS ? found < value : found >= value;
}

static long value_of(word signal) { return __atomic_load_n((long *)signal + VALUE, __ATOMIC_ACQUIRE); }

// ROCr spins for 200 microseconds, and then sleeps on the signal's event. HIP 7 gives most signals none, and ROCr would spin on.
// Those are looked at between naps, which add at most an eighth to the wait. The driver's clock ticks in nanoseconds.
static long wait(waiter *next, word signal, int condition, long value, word timeout) {
  const word spin = 200000, longest_nap = 2000000;
  if (timeout <= spin || ((word *)signal)[MAILBOX] != 0) return next(signal, condition, value, timeout, WAIT_BLOCKED);
  // HIP waits a few milliseconds at a time, so a wait goes on from the last that timed out. Threads that share these only nap amiss.
  static _Atomic word last_signal, last_waited;
  word before = last_signal == signal ? last_waited : 0, waited = spin;
  long found = before != 0 ? value_of(signal) : next(signal, condition, value, spin, WAIT_BLOCKED);
  while (waited < timeout && !is_met(condition, found, value)) {
    word nap = (before + waited) / 8 < longest_nap ? (before + waited) / 8 : longest_nap, time[] = {0, nap};
    SYSTEM_CALL(SYS_PPOLL, 0, 0, time);
    waited += nap;
    found = value_of(signal);
  }
  last_signal = is_met(condition, found, value) ? 0 : signal;
  last_waited = before + waited;
  return found;
}

// The state is only a hint.
static long wait_relaxed(word signal, int condition, long value, word timeout, int state) {
  return seen(signal, wait(next_wait_relaxed, signal, condition, value, timeout));
}

static long wait_acquire(word signal, int condition, long value, word timeout, int state) {
  return seen(signal, wait(next_wait_acquire, signal, condition, value, timeout));
}

// ROCr tells the driver nothing when it unpins memory.
static status (*next_lock)(word host, word size, word agents, int count, word *gpu);
static status (*next_lock_to_pool)(word host, word size, word agents, int count, word pool, unsigned flags, word *gpu);
static status (*next_unlock)(word host);

static status end_lock(word host, status result) {
  if (result != 0) tell(UNPINNED, host, 0, 0);
  return result;
}

static status lock(word host, word size, word agents, int count, word *gpu) {
  tell(PINNING, host, size, 0);
  return end_lock(host, next_lock(host, size, agents, count, gpu));
}

static status lock_to_pool(word host, word size, word agents, int count, word pool, unsigned flags, word *gpu) {
  tell(PINNING, host, size, 0);
  return end_lock(host, next_lock_to_pool(host, size, agents, count, pool, flags, gpu));
}

static status unlock(word host) {
  tell(UNPINNED, host, 0, 0);
  return next_unlock(host);
}

// HIP makes managed memory of a mapping by giving GPUs access to the bytes that were asked for.
static status (*next_set_attributes)(word host, word size, const word *attributes, word count);

static status set_attributes(word host, word size, const word *attributes, word count) {
  if (attributes && count > 0 && attributes[0] == ACCESSIBLE) tell(MANAGING, host, size, 0);
  return next_set_attributes(host, size, attributes, count);
}

// A trace learns here which thread a packet comes from, before the GPU can see it.
static word (*next_add_relaxed)(word queue, word count), (*next_add_release)(word queue, word count);

static word reserved(word queue, word count, word first) {
  tell(RESERVED, queue, count, first);
  return first;
}

static word add_relaxed(word queue, word count) { return reserved(queue, count, next_add_relaxed(queue, count)); }
static word add_release(word queue, word count) { return reserved(queue, count, next_add_release(queue, count)); }

// ROCr passes over a GPU whose instruction set it does not know, and mostly says nothing.
static void check_targets(status (*isa_from_name)(const char *name, word *isa)) {
  char name[64];
  word isa;
  for (word gpu = 0; tell(TARGET, gpu, sizeof name, (word)name) == 0; gpu++)
    if (isa_from_name(name, &isa) != 0) tell(UNKNOWN, gpu, 0, 0);
}

static void *replace(void **slot, void *function) {
  void *previous = *slot;
  *slot = function;
  return previous;
}

EXPORTED _Bool OnLoad(void ***tables) {
  void **core = tables[CORE_TABLE], **extension = tables[EXTENSION_TABLE];
  next_wait_relaxed = replace(&core[WAIT_RELAXED], wait_relaxed);
  next_wait_acquire = replace(&core[WAIT_ACQUIRE], wait_acquire);
  if (tell(STARTED, 0, 0, 0) != 0) return 1; // there is no server
  check_targets(core[ISA_FROM_NAME]);
  if (tell(RESERVED, 0, 0, 0) == 0) {
    next_add_relaxed = replace(&core[ADD_RELAXED], add_relaxed);
    next_add_release = replace(&core[ADD_RELEASE], add_release);
  }
  get_extension = core[GET_EXTENSION];
  next_freeze = replace(&core[FREEZE], freeze);
  const unsigned *version = (const unsigned *)extension; // the major number, and the size
  _Bool is_unclear = version[0] == 1 && version[1] > sizeof(void *) * OLD_TABLE_SIZE; // it may have the insertion or not
  void **later = is_unclear ? 0 : extension + (version[0] > 1 ? INSERTED : 0);
  if (later) {
    next_lock = replace(&later[LOCK], lock);
    next_lock_to_pool = replace(&later[LOCK_TO_POOL], lock_to_pool);
    next_unlock = replace(&later[UNLOCK], unlock);
  }
  if (tell(ALLOCATED, 0, 0, 0) != 0) return 1; // it wants only code objects
  next_allocate = replace(&extension[POOL_ALLOCATE], allocate);
  next_free = replace(&extension[POOL_FREE], release);
  if (later) next_set_attributes = replace(&later[SET_ATTRIBUTES], set_attributes);
  if (tell(WATCHING, 0, 0, 0) != 0) return 1; // it has no use for signals
  tells_of_signals = 1;
  next_create = replace(&core[SIGNAL_CREATE], create);
  next_destroy = replace(&core[SIGNAL_DESTROY], destroy);
  next_load_relaxed = replace(&core[LOAD_RELAXED], load_relaxed);
  next_load_acquire = replace(&core[LOAD_ACQUIRE], load_acquire);
  next_group_create = replace(&core[GROUP_CREATE], group_create);
  next_handler = replace(&extension[ASYNC_HANDLER], set_handler);
  next_wait_any = replace(&extension[WAIT_ANY], wait_any);
  if (version[0] > 1) {
    next_copy = replace(&extension[COPY], copy);
    next_copy_on_engine = replace(&extension[COPY_ON_ENGINE], copy_on_engine);
    next_copy_rect = replace(&extension[COPY_RECT], copy_rect);
  }
  if (later) {
    next_amd_create = replace(&later[AMD_SIGNAL_CREATE], amd_create);
    next_value_pointer = replace(&later[VALUE_POINTER], value_pointer);
  }
  return 1;
}
