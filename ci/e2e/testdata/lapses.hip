// Programs that go wrong and take no notice, one for each name that can be given. Each exits with status 0.
// "pin" and "rewrite" only take so many MiB, and exit with the error of that.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string>
#include <utility>

__global__ void trap() { __builtin_trap(); }
__global__ void store(int *to, int at) { to[at] = 1; }

__global__ void rewrite(int *data) { data[blockIdx.x * 1024]++; }

__global__ void endless(volatile int *started) {
  for (*started = 1; *started;) {}
}

// Each instance is a kernel of its own, and so a finding of its own.
template <int N> __global__ void noisy(int *to) { to[100] = N; }
template <int... N> void make_noise(int *to, std::integer_sequence<int, N...>) {
  for (auto kernel : {noisy<N>...}) kernel<<<1, 1>>>(to);
}

int main(int argc, char **argv) {
  std::string mode = argv[1];
  if (mode == "idle") return 0;
  int *data, *flag;
  size_t bytes = argc > 2 ? std::stoul(argv[2]) << 20 : 0;
  if (mode == "pin") return hipHostMalloc(&data, bytes);
  if (mode == "rewrite") {
    if (hipError_t error = hipMalloc(&data, bytes)) return error;
    (void)hipMemset(data, 1, bytes);
    rewrite<<<bytes / 4096, 1>>>(data);
    return hipDeviceSynchronize();
  }
  (void)hipMalloc(&data, 400);
  if (mode == "query") return 0;
  if (mode == "trap") {
    signal(SIGABRT, [](int) { _exit(0); }); // ROCm may notice, or not
    trap<<<1, 1>>>();
    _exit(0);
  }
  if (mode == "noise") make_noise(data, std::make_integer_sequence<int, 100>());
  if (mode == "endless") {
    (void)hipHostMalloc(&flag, sizeof *flag);
    *flag = 0;
    endless<<<10000, 256>>>(flag);
    while (!__atomic_load_n(flag, __ATOMIC_RELAXED)) usleep(1000);
    std::printf("%d\n", getpid());
    std::fflush(stdout);
  }
  store<<<1, 1>>>(data, mode == "overrun" || mode == "stubborn" ? 100 : 0);
  (void)hipDeviceSynchronize();
  if (mode == "stubborn") {
    signal(SIGTERM, SIG_IGN);
    std::printf("%d\n", getpid());
    std::fflush(stdout);
    for (;;) pause();
  }
}
