// Two threads launch kernels within ROCTX ranges, and a grid's size says which range its kernel belongs to.
#include "check.h"

#include <dlfcn.h>
#include <roctracer/roctx.h>

#include <thread>

extern "C" __global__ void touch(int *data) { data[blockIdx.x] = 1; }

static void launch(int groups, int *data, hipStream_t stream) {
  for (int i = 0; i < 50; i++)
    touch<<<groups, 1, 0, stream>>>(data);
  HIP(hipStreamSynchronize(stream));
}

int main() {
  roctxRangePushA("whole");
  roctxRangePushA("upload");
  int *data = upload(std::vector<int>(1 << 20));
  roctxRangePop();
  roctx_range_id_t both = roctxRangeStartA("both");
  std::thread other([=] {
    hipStream_t stream;
    HIP(hipStreamCreate(&stream));
    roctxRangePushA("three");
    launch(3, data, stream);
    roctxRangePop();
  });
  // As Python would find it.
  void *library = dlopen("libroctx64.so.4", RTLD_NOW);
  reinterpret_cast<decltype(&roctxRangePushA)>(dlsym(library, "roctxRangePushA"))("two");
  launch(2, data, nullptr);
  roctxMarkA("launched");
  roctxRangePop();
  other.join();
  roctxRangeStop(both);
  CHECK(hipSetDevice(99) == hipErrorInvalidDevice);
  launch(1, data, nullptr);
  std::puts("ok");
}
