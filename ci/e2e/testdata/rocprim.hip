// rocPRIM's device-wide algorithms against the C++ library's. They use DPP, ballots and look-back between workgroups.
#include "check.h"

#include <cstring>

#include <rocprim/rocprim.hpp>

#include <algorithm>
#include <numeric>
#include <random>

// Each algorithm is called twice: to size its storage, and to run.
template <class Call> void with_storage(Call call) {
  size_t bytes = 0;
  HIP(call(nullptr, bytes));
  char *storage = upload(std::vector<char>(bytes));
  HIP(call(storage, bytes));
  HIP(hipFree(storage));
}

struct Odd {
  __host__ __device__ bool operator()(int x) const { return x & 1; }
};

int main() {
  const size_t n = 100003;
  std::mt19937 random(1);
  std::vector<int> values(n), want(n);
  std::vector<float> keys(n);
  for (size_t i = 0; i < n; i++) values[i] = int(random() % 2001) - 1000, keys[i] = (int(random() % 50000) - 25000) / 7.f;
  int *in = upload(values), *out = upload(want);
  float *keys_in = upload(keys), *keys_out = upload(keys);
  unsigned *selected = upload(std::vector<unsigned>(1));

  with_storage([&](void *p, size_t &size) { return rocprim::reduce(p, size, in, out, 0, n, rocprim::plus<int>()); });
  CHECK(download(out, 1)[0] == std::accumulate(values.begin(), values.end(), 0));

  with_storage([&](void *p, size_t &size) { return rocprim::inclusive_scan(p, size, in, out, n, rocprim::plus<int>()); });
  std::partial_sum(values.begin(), values.end(), want.begin());
  CHECK(download(out, n) == want);

  with_storage([&](void *p, size_t &size) { return rocprim::select(p, size, in, out, selected, n, Odd()); });
  want.erase(std::copy_if(values.begin(), values.end(), want.begin(), Odd()), want.end());
  CHECK(download(out, download(selected, 1)[0]) == want);

  with_storage([&](void *p, size_t &size) { return rocprim::radix_sort_pairs(p, size, keys_in, keys_out, in, out, n); });
  std::vector<size_t> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return keys[a] < keys[b]; });
  std::vector<int> sorted = download(out, n);
  for (size_t i = 0; i < n; i++) CHECK(sorted[i] == values[order[i]]);
  std::puts("ok");
}
