// Checks of HIP that take the rarer paths through the driver, by name. It prints "ok" at its end.
#include "check.h"

#include <hip/hip_cooperative_groups.h>

#include <map>
#include <string>

__global__ void number(unsigned *words) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  words[i] += i;
}

// Two buffers are mapped side by side, and the first once more after them.
static void virtualMemory() {
  hipMemAllocationProp where = {};
  where.type = hipMemAllocationTypePinned;
  where.location.type = hipMemLocationTypeDevice;
  const size_t size = 2 << 20, count = size / 4;
  hipMemGenericAllocationHandle_t first, second;
  HIP(hipMemCreate(&first, size, &where, 0));
  HIP(hipMemCreate(&second, size, &where, 0));
  unsigned *words;
  HIP(hipMemAddressReserve((void **)&words, 3 * size, 0, nullptr, 0));
  hipMemAccessDesc access = {where.location, hipMemAccessFlagsProtReadWrite};
  for (int i = 0; i < 3; i++) {
    HIP(hipMemMap(words + i * count, size, 0, i == 1 ? second : first, 0));
    HIP(hipMemSetAccess(words + i * count, size, &access, 1));
    HIP(hipMemset(words + i * count, 0, size));
  }
  number<<<2 * count / 256, 256>>>(words);
  CHECK(download(words + count, count)[5] == count + 5);
  CHECK(download(words + 2 * count, count)[5] == 5);
  for (int i = 0; i < 3; i++) HIP(hipMemUnmap(words + i * count, size));
  HIP(hipMemRelease(first));
  HIP(hipMemRelease(second));
  HIP(hipMemAddressFree(words, 3 * size));
}

__global__ void exchange(unsigned *words) {
  words[blockIdx.x] = blockIdx.x + 1;
  cooperative_groups::this_grid().sync();
  words[gridDim.x + blockIdx.x] = words[gridDim.x - 1 - blockIdx.x];
}

static void cooperative() {
  unsigned *words = upload(std::vector<unsigned>(400));
  void *args[] = {&words};
  HIP(hipLaunchCooperativeKernel((void *)exchange, dim3(200), dim3(64), args, 0, nullptr));
  std::vector<unsigned> result = download(words, 400);
  for (unsigned i = 0; i < 200; i++) CHECK(result[200 + i] == 200 - i);
}

__global__ void twice(unsigned *words) { words[threadIdx.x] *= 2; }

// The second stream needs the first one's result.
static void twoStreams(bool ordered) {
  hipStream_t a, b;
  hipEvent_t ready;
  HIP(hipStreamCreateWithFlags(&a, hipStreamNonBlocking));
  HIP(hipStreamCreateWithFlags(&b, hipStreamNonBlocking));
  HIP(hipEventCreate(&ready));
  unsigned *words = upload(std::vector<unsigned>(64));
  twice<<<1, 64, 0, a>>>(words);
  twice<<<1, 64, 0, b>>>(words);
  HIP(hipDeviceSynchronize());
  number<<<1, 64, 0, a>>>(words);
  HIP(hipEventRecord(ready, a));
  if (ordered) HIP(hipStreamWaitEvent(b, ready, 0));
  twice<<<1, 64, 0, b>>>(words);
  HIP(hipDeviceSynchronize());
  CHECK(download(words, 64)[7] == 14);
}

__global__ void keepMode(unsigned *modes) {
#ifdef __GFX12__
  constexpr int schedulingMode = 26 | 1 << 11; // its two bits
  __builtin_amdgcn_s_setreg(schedulingMode, 2);
  for (int i = 0; i < 200; i++) __builtin_amdgcn_s_sleep(1);
  unsigned mode = __builtin_amdgcn_s_getreg(schedulingMode);
  __builtin_amdgcn_s_setreg(schedulingMode, 0);
  modes[blockIdx.x] = mode;
#endif
}

static void expertScheduling() {
  unsigned *modes = upload(std::vector<unsigned>(8));
  keepMode<<<8, 1>>>(modes);
  CHECK(download(modes, 8) == std::vector<unsigned>(8, 2));
}

__global__ void spin(unsigned *flag) {
  while (!atomicAdd(flag, 0)) {}
}

static void hang() {
  spin<<<1, 1>>>(upload(std::vector<unsigned>(1)));
  HIP(hipDeviceSynchronize());
}

int main(int argc, char **argv) {
  const std::map<std::string, void (*)()> checks = {
      {"virtualMemory", virtualMemory},      {"cooperative", cooperative},          {"hang", hang},
      {"ordered", [] { twoStreams(true); }}, {"unordered", [] { twoStreams(false); }}, {"expertScheduling", expertScheduling},
  };
  CHECK(argc == 2 && checks.count(argv[1]));
  checks.at(argv[1])();
  std::puts("ok");
}
