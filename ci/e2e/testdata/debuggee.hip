// A program for AMD's debugger library. With the argument "fault", its kernel strays; with "trap", it stops itself.
#include "check.h"

#include <cstring>

extern "C" __global__ void reverse(int *data, int *out, bool traps) {
  __shared__ int tile[128];
  volatile int own[8];
  int t = threadIdx.x, first = 128 * blockIdx.x;
  for (int i = 0; i < 8; i++)
    own[i] = 1000 * i + first + t;
  tile[t] = 3 * data[first + t];
  __syncthreads();
  asm volatile("s_mov_b32 s40, %0\n v_mov_b32 v20, %1\n v_mov_b32 v22, 0" ::"s"(0x5000 + first), "v"(first + t) : "s40", "v20", "v22");
  if (traps && blockIdx.x == 2 && t >= 64)
    asm volatile("s_trap 3\n s_add_u32 s40, s40, 1\n s_add_u32 s40, s40, 1\n s_nop 0" ::: "s40", "v20", "scc");
  __syncthreads();
  asm volatile("ds_read_b32 v21, v22\n s_waitcnt lgkmcnt(0)" ::: "v21", "v22", "memory");
  out[first + t] = tile[127 - t] + own[t & 7] % 1000;
}

int main(int argc, char **argv) {
  const char *mode = argc > 1 ? argv[1] : "";
  std::vector<int> values(384);
  for (size_t i = 0; i < values.size(); i++)
    values[i] = i;
  int *data = upload(values), *out = upload(values);
  // With ROC_AQL_QUEUE_SIZE=64 these go round the queue's ring, by whose slots waves know their packets.
  for (int i = 0; i < 100; i++)
    HIP(hipMemsetAsync(out, 0, 4 * values.size()));
  reverse<<<3, 128>>>(data, strcmp(mode, "fault") ? out : (int *)0x7000'0000, !strcmp(mode, "trap"));
  HIP(hipDeviceSynchronize());
  values = download(out, values.size());
  for (int i = 0; i < 384; i++)
    CHECK(values[i] == 3 * (i ^ 127) + i);
  std::puts("ok");
}
