// Prints the nanoseconds of wall time and of processor time, with the server's, of a kernel whose
// buffers are of one kind: placement KERNEL KIND.
// With "allocations COUNT", it prints those of making and freeing so many buffers.
#include "check.h"

#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <string>

const unsigned count = 1 << 21, block = 256, repeats = 40, mostBuffers = 20000;

extern "C" __global__ void stream(unsigned *out, const unsigned *in) {
  unsigned i = blockIdx.x * block + threadIdx.x;
  out[i] = 3 * in[i] + i;
}

extern "C" __global__ void gather(unsigned *out, const unsigned *in) {
  unsigned i = blockIdx.x * block + threadIdx.x;
  out[i] = in[i * 2654435761u % count];
}

extern "C" __global__ void churn(unsigned *out, const unsigned *in) {
  unsigned i = blockIdx.x * block + threadIdx.x, x = in[i] + i;
  for (int round = 0; round < 16; round++) x = (x ^ x >> 15) * 0x2c1b3c6d;
  out[i] = x;
}

extern "C" __global__ void compute(unsigned *out, const unsigned *in) {
  unsigned i = blockIdx.x * block + threadIdx.x, x = in[i] + i;
  for (int round = 0; round < 256; round++) x = (x ^ x >> 15) * 0x2c1b3c6d;
  out[i] = x;
}

static unsigned *allocate(const std::string &kind) {
  void *memory = nullptr;
  if (kind == "device") HIP(hipMalloc(&memory, count * 4));
  if (kind == "host") HIP(hipHostMalloc(&memory, count * 4));
  if (kind == "managed") HIP(hipMallocManaged(&memory, count * 4));
  if (kind == "registered") {
    void *own = std::malloc(count * 4);
    HIP(hipHostRegister(own, count * 4, hipHostRegisterMapped));
    HIP(hipHostGetDevicePointer(&memory, own, 0));
  }
  CHECK(memory != nullptr);
  HIP(hipMemset(memory, 1, count * 4));
  return (unsigned *)memory;
}

static long long now(clockid_t clock) {
  timespec time;
  CHECK(clock_gettime(clock, &time) == 0);
  return time.tv_sec * 1'000'000'000LL + time.tv_nsec;
}

template <class Work> static void printCost(unsigned batches, unsigned times, Work work) {
  clockid_t server;
  CHECK(clock_getcpuclockid(getppid(), &server) == 0);
  long long wall = LLONG_MAX, processor = LLONG_MAX;
  for (unsigned batch = 0; batch < batches; batch++) {
    long long before = now(server) + now(CLOCK_PROCESS_CPUTIME_ID), start = now(CLOCK_MONOTONIC);
    for (unsigned i = 0; i < times; i++) work();
    wall = std::min(wall, now(CLOCK_MONOTONIC) - start);
    processor = std::min(processor, now(server) + now(CLOCK_PROCESS_CPUTIME_ID) - before);
  }
  std::printf("%lld %lld\n", wall / times, processor / times);
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  std::string name = argv[1], kind = argv[2];
  if (name == "allocations") {
    std::vector<void *> buffers(std::stoi(kind));
    printCost(3, mostBuffers / buffers.size(), [&] {
      for (void *&buffer : buffers) HIP(hipMalloc(&buffer, 2 << 20)); // too large for ROCr to carve out of another
      for (void *buffer : buffers) HIP(hipFree(buffer));
    });
    return 0;
  }
  unsigned *out = allocate(kind), *in = allocate(kind);
  auto kernel = name == "stream" ? stream : name == "gather" ? gather : name == "churn" ? churn : compute;
  printCost(repeats, 1, [&] {
    hipLaunchKernelGGL(kernel, count / block, block, 0, 0, out, in);
    HIP(hipDeviceSynchronize());
  });
}
