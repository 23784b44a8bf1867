// The memory that a program asks HIP for, for the leak checker. Only the library of a traced job has this file.
#include "note.h"
#include "preload.h"

enum { CALLERS = 12 }; // hsatool.Callers

IMPORTED int backtrace(void **addresses, int most);

// The server refuses these notes unless it looks for leaks.
static _Atomic _Bool is_ignored;

static void tell_acquired(word addr, word size) {
  if (is_ignored || addr == 0) return;
  void *addresses[CALLERS];
  struct place callers[CALLERS];
  int count = backtrace(addresses, CALLERS);
  for (int i = 0; i < CALLERS; i++) callers[i] = place_of(i < count ? addresses[i] : 0);
  is_ignored = tell(ACQUIRED, addr, size, (word)callers) == -EINVAL;
}

// It tells first, since another thread may be given the address as soon as it is free.
void before_hip(const char *name, word a) {
  if (is_ignored) return;
  if (equals(name, "hipDeviceReset")) tell(RELINQUISHED, 0, 0, 0);
  if (a != 0 && (starts_with(name, "hipFree") || equals(name, "hipHostFree"))) tell(RELINQUISHED, a, 0, 0);
}

void after_hip(const char *name, word a, word b, word c, word d) {
  if (equals(name, "hipMallocPitch")) tell_acquired(*(word *)a, c * d);
  if (equals(name, "hipMalloc") || equals(name, "hipMallocManaged") || equals(name, "hipExtMallocWithFlags") || equals(name, "hipHostMalloc") ||
      equals(name, "hipHostAlloc") || equals(name, "hipMallocAsync") || equals(name, "hipMallocFromPoolAsync"))
    tell_acquired(*(word *)a, b);
}
