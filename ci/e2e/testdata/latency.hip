// Prints the nanoseconds of an empty launch and synchronise: the median of as many as the argument says.
#include <algorithm>
#include <chrono>

#include "check.h"

extern "C" __global__ void empty() {}

int main(int, char **argv) {
  hipStream_t stream;
  HIP(hipStreamCreate(&stream));
  std::vector<long> times(std::atol(argv[1]));
  for (long &time : times) {
    auto start = std::chrono::steady_clock::now();
    empty<<<1, 1, 0, stream>>>();
    HIP(hipStreamSynchronize(stream));
    time = std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin(), times.end());
  std::printf("%ld\n", times[times.size() / 2]);
}
