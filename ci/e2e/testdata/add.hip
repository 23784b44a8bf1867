// Adds two vectors of 8 million floats, or of as many as the argument says.
#include "check.h"

extern "C" __global__ void add(const float *a, const float *b, float *sum, size_t n) {
  size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (i < n) sum[i] = a[i] + b[i];
}

int main(int argc, char **argv) {
  size_t n = argc > 1 ? std::atol(argv[1]) : 8000000;
  std::vector<float> a(n), b(n);
  for (size_t i = 0; i < n; i++) a[i] = i % 1000, b[i] = 0.5f * (i % 77);
  float *sum;
  HIP(hipMalloc(&sum, n * sizeof(float)));
  add<<<(n + 255) / 256, 256>>>(upload(a), upload(b), sum, n);
  std::vector<float> got = download(sum, n);
  for (size_t i = 0; i < n; i++) CHECK(got[i] == a[i] + b[i]);
  std::puts("ok");
}
