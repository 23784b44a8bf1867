// Checks of HIP's less common parts, one for each name that can be given. It prints "ok" at its end.
#include "check.h"

#include <hip/hip_cooperative_groups.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <numeric>
#include <string>
#include <thread>

using Words = std::vector<unsigned>;

static Words ramp(size_t n, unsigned first = 0) {
  Words words(n);
  std::iota(words.begin(), words.end(), first);
  return words;
}

__global__ void increment(unsigned *words) { words[blockIdx.x * blockDim.x + threadIdx.x]++; }

static void managedHints() {
  unsigned *words;
  HIP(hipMallocManaged(&words, 4096 * 4));
  std::iota(words, words + 4096, 0);
  HIP(hipMemAdvise(words, 4096 * 4, hipMemAdviseSetPreferredLocation, 0));
  HIP(hipMemPrefetchAsync(words, 4096 * 4, 0));
  increment<<<64, 64>>>(words);
  HIP(hipMemPrefetchAsync(words, 4096 * 4, hipCpuDeviceId));
  HIP(hipDeviceSynchronize());
  CHECK(Words(words, words + 4096) == ramp(4096, 1));
}

// The source is in read-only pages.
static void constantSource() {
  static const unsigned table[1 << 20] = {1, 2, 3};
  unsigned *words = upload(ramp(1 << 20));
  HIP(hipMemcpy(words, table, sizeof table, hipMemcpyHostToDevice));
  CHECK(download(words, 1 << 20) == Words(table, table + (1 << 20)));
}

__global__ void transpose(unsigned *out, const unsigned *in, unsigned side) {
  unsigned x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  if (x != y) out[y * side + x] = in[x * side + y];
}

// The lanes' addresses have gaps and cross pages.
static void registered() {
  const unsigned side = 112;
  Words words = ramp(2 * side * side), want = words;
  unsigned *alias;
  HIP(hipHostRegister(words.data(), words.size() * 4, hipHostRegisterMapped));
  HIP(hipHostGetDevicePointer((void **)&alias, words.data(), 0));
  transpose<<<dim3(side / 16, side / 16), dim3(16, 16)>>>(alias, alias + side * side, side);
  HIP(hipDeviceSynchronize());
  for (unsigned x = 0; x < side; x++)
    for (unsigned y = 0; y < side; y++)
      if (x != y) want[y * side + x] = want[side * side + x * side + y];
  CHECK(words == want);
  HIP(hipHostUnregister(words.data()));
}

__global__ void rotate(unsigned *words, unsigned n) {
  cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  unsigned i = grid.thread_rank();
  for (int step = 0; step < 3; step++) {
    unsigned next = words[(i + 100) % n];
    grid.sync();
    words[i] = next;
    grid.sync();
  }
}

static void gridSync() {
  unsigned n = 5 * 128, *words = upload(ramp(n));
  void *arguments[] = {&words, &n};
  Words want = ramp(n);
  for (int launch = 0; launch < 2; launch++) {
    HIP(hipLaunchCooperativeKernel(rotate, 5, 128, arguments, 0, nullptr));
    HIP(hipDeviceSynchronize());
    std::rotate(want.begin(), want.begin() + 300, want.end());
    CHECK(download(words, n) == want);
  }
}

__global__ void poll(unsigned *words) {
  unsigned &word = words[threadIdx.x], mine = word;
  word = __syncthreads_count(mine % 3 == 0) + 1000 * __syncthreads_and(mine < 200) + 10000 * __syncthreads_or(mine == 150);
}

// The device library reduces across lanes in another way on each generation.
static void votes() {
  unsigned *words = upload(ramp(200));
  poll<<<1, 200>>>(words);
  CHECK(download(words, 200) == Words(200, 11067));
}

static void callbacks() {
  static unsigned *words, seen;
  hipStream_t stream;
  HIP(hipStreamCreate(&stream));
  HIP(hipHostMalloc(&words, 4));
  *words = 5;
  increment<<<1, 1, 0, stream>>>(words);
  HIP(hipStreamAddCallback(stream, [](hipStream_t, hipError_t, void *) { seen = *words, *words *= 10; }, nullptr, 0));
  increment<<<1, 1, 0, stream>>>(words);
  HIP(hipStreamSynchronize(stream));
  CHECK(seen == 6 && *words == 61);
}

__global__ void await(volatile unsigned *flag) {
  while (*flag == 0) {
  }
}

// The kernel ends only once the main thread is seen asleep.
static void sleepsWhileWaiting() {
  unsigned *flag;
  HIP(hipHostMalloc(&flag, 4, hipHostMallocCoherent));
  *flag = 0;
  await<<<1, 1>>>(flag);
  std::thread watcher([flag] {
    for (std::string id, name, state; state != "S"; usleep(10000)) std::ifstream("/proc/self/stat") >> id >> name >> state;
    *flag = 1;
  });
  HIP(hipDeviceSynchronize());
  watcher.join();
}

__global__ void forever(volatile unsigned *word) {
  for (;;) ++*word;
}

// The program replaces itself while a kernel writes its memory.
static void execute() {
  static unsigned word;
  unsigned *alias;
  HIP(hipHostRegister(&word, 4, hipHostRegisterMapped));
  HIP(hipHostGetDevicePointer((void **)&alias, &word, 0));
  forever<<<1, 1>>>(alias);
  while (*(volatile unsigned *)&word == 0) usleep(1000);
  execl("/proc/self/exe", "breadth", "callbacks", nullptr);
  CHECK(!"replaced");
}

int main(int argc, char **argv) {
  const std::map<std::string, void (*)()> checks = {
      {"managedHints", managedHints}, {"constantSource", constantSource}, {"registered", registered},
      {"gridSync", gridSync},         {"callbacks", callbacks},           {"sleepsWhileWaiting", sleepsWhileWaiting},
      {"execute", execute},           {"votes", votes},
  };
  CHECK(argc == 2 && checks.count(argv[1]));
  checks.at(argv[1])();
  std::puts("ok");
}
