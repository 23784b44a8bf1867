// What the checkers need to know of a program's calls of HIP, and cannot learn from ROCr: the blocks of stream-ordered pools,
// and the copies that the program must wait for.
#include "note.h"
#include "preload.h"

#define HIP(name) ((__typeof__(&name))find_hip(#name))

char *getenv(const char *name);
int hipStreamIsCapturing(word stream, int *status);

// A call counts only if HIP submits its work before it returns: not from a thread of its own, and not into a graph.
static _Bool is_submitted(word stream) {
  const char *direct = getenv("AMD_DIRECT_DISPATCH");
  int status = 0;
  return (!direct || equals(direct, "1")) && (stream == 0 || (HIP(hipStreamIsCapturing)(stream, &status) == 0 && status == 0));
}

// The server refuses a kind of note if no checker has a use for it.
static _Atomic _Bool ignores_pools, ignores_copies;

static int given(int status, word *block, word size, word stream) {
  if (status == 0 && size != 0 && !ignores_pools && is_submitted(stream)) ignores_pools = tell(POOLED, *block, size, 0) == -EINVAL;
  return status;
}

EXPORTED int hipMallocAsync(word *block, word size, word stream) {
  return given(HIP(hipMallocAsync)(block, size, stream), block, size, stream);
}

EXPORTED int hipMallocFromPoolAsync(word *block, word size, word pool, word stream) {
  return given(HIP(hipMallocFromPoolAsync)(block, size, pool, stream), block, size, stream);
}

// It tells first, since another thread may be given the block as soon as it is free.
EXPORTED int hipFreeAsync(word block, word stream) {
  if (!ignores_pools && block != 0 && is_submitted(stream)) tell(POOLED, block, 0, 0);
  return HIP(hipFreeAsync)(block, stream);
}

// The server may name pages of the destination, whose use it then watches in this process's page tables. They are shared
// with it, so they keep their contents.
static _Bool announce_copy(word dst, word src, word size, word stream) {
  if (ignores_copies || !is_submitted(stream)) return 0;
  word note[] = {TRANSFERRING, dst, size, src};
  long answer = tell_server(NOTE_REQUEST, note);
  ignores_copies = answer == -EINVAL;
  return answer == 0 && (note[2] == 0 || SYSTEM_CALL(SYS_MADVISE, note[1], note[2], MADV_DONTNEED) == 0);
}

static int queued(int status, _Bool is_announced, word dst, word src) {
  if (status == 0 && is_announced) tell(TRANSFER_QUEUED, dst, 0, src);
  return status;
}

EXPORTED int hipMemcpyAsync(word dst, word src, word size, int kind, word stream) {
  _Bool is_announced = announce_copy(dst, src, size, stream);
  return queued(HIP(hipMemcpyAsync)(dst, src, size, kind, stream), is_announced, dst, src);
}

#define COPIES(name)                                                          \
  EXPORTED int name(word dst, word src, word size, word stream) {             \
    _Bool is_announced = announce_copy(dst, src, size, stream);               \
    return queued(((__typeof__(&name))find_hip(#name))(dst, src, size, stream), is_announced, dst, src); \
  }
COPIES(hipMemcpyDtoHAsync)
COPIES(hipMemcpyHtoDAsync)
