// Prints what HIP says of each GPU, as JSON, and runs a command while it holds 1 GiB of the last one.
#include "check.h"

#include <unistd.h>

int main(int argc, char **argv) {
  CHECK(argc == 2);
  int count;
  HIP(hipGetDeviceCount(&count));
  std::printf("{\"PID\": %d, \"GPUs\": [", getpid());
  for (int i = 0; i < count; i++) {
    hipDeviceProp_t p;
    char bus[32];
    int peers = 0;
    HIP(hipGetDeviceProperties(&p, i));
    HIP(hipDeviceGetPCIBusId(bus, sizeof bus, i));
    for (int other = 0, can; other < count; other++) {
      HIP(hipDeviceCanAccessPeer(&can, i, other));
      peers += can;
    }
    std::printf("%s{\"Bus\": \"%s\", \"Target\": \"%s\", \"CUs\": %d, \"MiB\": %zu, \"MemoryMHz\": %d, \"MemoryBits\": %d, \"Peers\": %d}",
                i ? ", " : "", bus, p.gcnArchName, p.multiProcessorCount, p.totalGlobalMem >> 20, p.memoryClockRate / 1000, p.memoryBusWidth, peers);
  }
  std::puts("]}");
  std::fflush(stdout);

  void *memory;
  HIP(hipSetDevice(count - 1));
  HIP(hipMalloc(&memory, 1 << 30));
  HIP(hipMemset(memory, 0, 4));
  HIP(hipDeviceSynchronize());
  CHECK(std::system(argv[1]) == 0);
}
