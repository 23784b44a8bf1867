// Stores to an element of an array of 100 on the heap, for AddressSanitizer to judge.
#include "check.h"

__global__ void poke(int *array, int index) { array[index] = 1; }

int main(int argc, char **argv) {
  CHECK(argc == 2);
  poke<<<1, 1>>>((int *)std::malloc(100 * sizeof(int)), std::atoi(argv[1]));
  HIP(hipDeviceSynchronize());
  std::puts("ok");
}
