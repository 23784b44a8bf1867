// What the libraries tell the server of a program's use of ROCm. The kinds are those of hsatool.Kind.
#pragma once
#include "linux.h"

enum {
  ALLOCATED = 1, FREED, LOADED, STARTED, WATCHING, SEEN, AWAITING, TARGET, UNKNOWN, PINNING, UNPINNED, MANAGING, POOLED,
  TRANSFERRING, TRANSFER_QUEUED, CALLING, RETURNED, PUSHED, POPPED, MARKED, RANGE_STARTED, RANGE_STOPPED, RESERVED,
  ACQUIRED, RELINQUISHED,
};
enum : word { NOTE_REQUEST = 0x40204bfe };

static inline long tell(word kind, word addr, word size, word data) {
  word note[] = {kind, addr, size, data};
  return tell_server(NOTE_REQUEST, note);
}
