// Leaks memory of several kinds, unless it is given the argument "mended" or "reset".
#include <string>

#include "check.h"

// Its destructor runs after HIP's start, and so after any handler of exit that was added then.
static struct Owner {
  int *memory = nullptr;
  ~Owner() { (void)hipFree(memory); }
} owner;

__attribute__((noinline)) static float *scratch(size_t bytes) {
  float *memory;
  HIP(hipMalloc(&memory, bytes)); // device
  return memory;
}

int main(int argc, char **argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  if (mode != "reset") HIP(hipMalloc(&owner.memory, 8));
  for (volatile int i = 0; i < 3; i = i + 1) {
    float *memory = scratch(100);
    if (mode == "mended" || i == 0) HIP(hipFree(memory));
  }
  if (mode == "reset") HIP(hipDeviceReset());
  void *pinned;
  HIP(hipHostMalloc(&pinned, 200)); // pinned
  if (mode != "") HIP(hipHostFree(pinned));
}
