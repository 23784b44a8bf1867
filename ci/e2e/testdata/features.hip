// One check of HIP for each name that can be given as the argument. It prints "ok" at its end.
#include "check.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cassert>
#include <cmath>
#include <cstring>
#include <map>
#include <string>
#include <thread>

using Words = std::vector<unsigned>;

static Words pattern(size_t n, unsigned seed = 1) {
  Words words(n);
  for (unsigned &word : words) word = seed = seed * 1664525 + 1013904223;
  return words;
}

// Steps do not commute, so the result shows their order.
__global__ void step(unsigned *words, unsigned n, unsigned addend) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) words[i] = words[i] * 3 + addend;
}

static void enqueueStep(unsigned *words, unsigned n, unsigned addend, hipStream_t stream = nullptr) {
  step<<<(n + 127) / 128, 128, 0, stream>>>(words, n, addend);
  HIP(hipGetLastError());
}

static Words stepped(Words words, const Words &addends) {
  for (unsigned addend : addends)
    for (unsigned &word : words) word = word * 3 + addend;
  return words;
}

__global__ void reverseBlocks(const unsigned *in, unsigned *out) {
  extern __shared__ unsigned tile[];
  unsigned size = blockDim.x * blockDim.y * blockDim.z;
  unsigned local = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  unsigned base = ((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x) * size;
  tile[local] = in[base + local];
  __syncthreads();
  out[base + local] = tile[size - 1 - local];
}

static void launch() {
  const unsigned size = 5 * 7 * 3, n = size * 4 * 3 * 2;
  Words want = pattern(n);
  unsigned *out = upload(Words(n));
  reverseBlocks<<<dim3(4, 3, 2), dim3(5, 7, 3), size * sizeof(unsigned)>>>(upload(want), out);
  for (unsigned base = 0; base < n; base += size) std::reverse(&want[base], &want[base] + size);
  CHECK(download(out, n) == want);
}

__global__ void reduce(const unsigned *in, unsigned *out, float *count) {
  unsigned value = in[blockIdx.x * blockDim.x + threadIdx.x], sum = value;
  for (int distance = warpSize / 2; distance > 0; distance /= 2) sum += __shfl_down(sum, distance);
  if (threadIdx.x % warpSize == 0) atomicAdd(&out[0], sum);
  atomicMax(&out[1], value);
  atomicAdd(count, 1.0f);
}

static void atomics() {
  Words in = pattern(2048), want(2);
  for (unsigned value : in) want = {want[0] + value, std::max(want[1], value)};
  unsigned *out = upload(Words(2));
  float *count = upload(std::vector<float>(1));
  reduce<<<8, 256>>>(upload(in), out, count);
  CHECK(download(out, 2) == want);
  CHECK(download(count, 1)[0] == 2048);
}

__host__ __device__ double formula(int i) { return sin(i * 0.37) * exp(i * 0.01) + sqrt(i + 1.0) / log(i + 2.0); }

__global__ void tabulate(double *out) { out[threadIdx.x] = formula(threadIdx.x); }

static void maths() {
  double *out = upload(std::vector<double>(200));
  tabulate<<<1, 200>>>(out);
  std::vector<double> got = download(out, 200);
  for (int i = 0; i < 200; i++) CHECK(std::fabs(got[i] - formula(i)) < 1e-12);
}

static void streams() {
  const unsigned n = 5000, count = 6; // more than HIP has hardware queues
  hipStream_t streams[count];
  unsigned *host[count], *device[count];
  int callbacks[count] = {};
  for (unsigned i = 0; i < count; i++) {
    HIP(hipStreamCreateWithPriority(&streams[i], hipStreamNonBlocking, int(i % 3) - 1));
    HIP(hipHostMalloc(&host[i], n * 4));
    HIP(hipMalloc(&device[i], n * 4));
    std::memcpy(host[i], pattern(n, i).data(), n * 4);
    HIP(hipMemcpyAsync(device[i], host[i], n * 4, hipMemcpyHostToDevice, streams[i]));
    for (unsigned addend : {i, 7u, 9u}) enqueueStep(device[i], n, addend, streams[i]);
    HIP(hipMemcpyAsync(host[i], device[i], n * 4, hipMemcpyDeviceToHost, streams[i]));
    HIP(hipStreamAddCallback(streams[i], [](hipStream_t, hipError_t, void *calls) { ++*(int *)calls; }, &callbacks[i], 0));
  }
  for (unsigned i = 0; i < count; i++) {
    HIP(hipStreamSynchronize(streams[i]));
    CHECK(Words(host[i], host[i] + n) == stepped(pattern(n, i), {i, 7, 9}));
    HIP(hipStreamDestroy(streams[i]));
  }
  for (int waited = 0; std::count(callbacks, callbacks + count, 1) < count; waited++) {
    CHECK(waited < 5000);
    usleep(1000);
  }
}

static void threads() {
  std::vector<std::thread> workers;
  for (unsigned i = 0; i < 4; i++)
    workers.emplace_back([i] {
      hipStream_t stream;
      HIP(hipStreamCreate(&stream));
      Words addends = pattern(300, i);
      unsigned *words = upload(pattern(64));
      for (unsigned addend : addends) enqueueStep(words, 64, addend, stream);
      HIP(hipStreamSynchronize(stream));
      CHECK(download(words, 64) == stepped(pattern(64), addends));
    });
  for (std::thread &worker : workers) worker.join();
}

__global__ void await(unsigned *flag) {
  while (__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) == 0) {
  }
}

static unsigned *hostFlag() {
  unsigned *flag;
  HIP(hipHostMalloc(&flag, 4, hipHostMallocCoherent));
  *flag = 0;
  return flag;
}

static void events() {
  hipStream_t first, second;
  hipEvent_t start, stop;
  HIP(hipStreamCreateWithFlags(&first, hipStreamNonBlocking));
  HIP(hipStreamCreateWithFlags(&second, hipStreamNonBlocking));
  HIP(hipEventCreate(&start));
  HIP(hipEventCreate(&stop));
  unsigned *words = upload(pattern(1000)), *flag = hostFlag();
  enqueueStep(words, 1000, 0, second);
  HIP(hipStreamSynchronize(second));

  HIP(hipEventRecord(start, first));
  await<<<1, 1, 0, first>>>(flag);
  enqueueStep(words, 1000, 1, first);
  HIP(hipEventRecord(stop, first));
  HIP(hipStreamWaitEvent(second, stop, 0));
  enqueueStep(words, 1000, 2, second);
  usleep(20000);
  CHECK(hipEventQuery(stop) == hipErrorNotReady);
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  HIP(hipStreamSynchronize(second));
  CHECK(download(words, 1000) == stepped(pattern(1000), {0, 1, 2}));
  float milliseconds;
  HIP(hipEventElapsedTime(&milliseconds, start, stop));
  CHECK(milliseconds > 0 && milliseconds < 60000);
}

static void graphs() {
  const unsigned n = 3000;
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t executable;
  unsigned *host, *device = upload(Words(n));
  HIP(hipHostMalloc(&host, n * 4));
  std::memcpy(host, pattern(n).data(), n * 4);
  HIP(hipStreamCreate(&stream));
  HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  HIP(hipMemcpyAsync(device, host, n * 4, hipMemcpyHostToDevice, stream));
  enqueueStep(device, n, 5, stream);
  enqueueStep(device, n, 6, stream);
  HIP(hipMemcpyAsync(host, device, n * 4, hipMemcpyDeviceToHost, stream));
  HIP(hipStreamEndCapture(stream, &graph));
  HIP(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  for (int i = 0; i < 3; i++) {
    HIP(hipGraphLaunch(executable, stream));
    HIP(hipStreamSynchronize(stream));
  }
  CHECK(Words(host, host + n) == stepped(pattern(n), {5, 6, 5, 6, 5, 6}));
}

static void copies2D() {
  for (size_t width : {3, 37, 1000}) {
    const size_t height = 45, hostPitch = width + 5;
    Words in = pattern(hostPitch * height), out(in.size());
    void *first, *second;
    size_t pitch;
    HIP(hipMallocPitch(&first, &pitch, width * 4, height));
    HIP(hipMallocPitch(&second, &pitch, width * 4, height));
    HIP(hipMemcpy2D(first, pitch, in.data(), hostPitch * 4, width * 4, height, hipMemcpyHostToDevice));
    HIP(hipMemcpy2D(second, pitch, first, pitch, width * 4, height, hipMemcpyDeviceToDevice));
    HIP(hipMemset2D(second, pitch, 0x11, 4, height));
    HIP(hipMemcpy2D(out.data(), hostPitch * 4, second, pitch, width * 4, height, hipMemcpyDeviceToHost));
    for (size_t i = 0; i < in.size(); i++) {
      size_t x = i % hostPitch;
      CHECK(out[i] == (x == 0 ? 0x11111111 : x < width ? in[i] : 0));
    }
  }
}

// HIP pins a rectangle's pages, and keeps them pinned for a while. These ranges all start on one page.
static void overlappingPins() {
  const size_t bytes = 1 << 16, width = 24, pitch = 64;
  char *host = (char *)std::aligned_alloc(4096, bytes), *device;
  HIP(hipMalloc(&device, bytes));
  for (int round = 0; round < 3; round++) {
    for (size_t i = 0; i < bytes; i++) host[i] = i / 7 + round;
    for (size_t rows : {3, 100, 300}) HIP(hipMemcpy2DAsync(device + rows * pitch, pitch, host + rows, pitch, width, rows, hipMemcpyHostToDevice));
    HIP(hipDeviceSynchronize());
    auto copied = download(device, bytes);
    for (size_t rows : {3, 100, 300}) CHECK(std::memcmp(&copied[rows * pitch + pitch], host + rows + pitch, width) == 0);
  }
  HIP(hipFree(device));
  std::free(host);
}

// HIP stages small copies and pins large ones.
static void pageable() {
  for (size_t bytes : {1, 4097, 65536, (5 << 20) + 3, 40 << 20}) {
    Words in = pattern(bytes / 4 + 4), out(in.size());
    char *first, *second;
    HIP(hipMalloc(&first, bytes + 1));
    HIP(hipMalloc(&second, bytes));
    HIP(hipMemcpy(first + 1, (char *)in.data() + 3, bytes, hipMemcpyHostToDevice));
    HIP(hipMemcpy(second, first + 1, bytes, hipMemcpyDeviceToDevice));
    HIP(hipMemcpy((char *)out.data() + 1, second, bytes, hipMemcpyDeviceToHost));
    CHECK(std::memcmp((char *)out.data() + 1, (char *)in.data() + 3, bytes) == 0);
    CHECK(((char *)out.data())[0] == 0 && ((char *)out.data())[bytes + 1] == 0);
    HIP(hipFree(first));
    HIP(hipFree(second));
  }
}

static void fills() {
  std::vector<unsigned char> want(10007, 1);
  unsigned char *bytes = upload(want);
  HIP(hipMemset(bytes + 3, 0xab, 9001));
  HIP(hipMemsetD32((hipDeviceptr_t)(bytes + 64), 0x05050505, 100));
  std::fill_n(&want[3], 9001, 0xab);
  std::fill_n(&want[64], 400, 5);
  CHECK(download(bytes, want.size()) == want);
}

static void hostMemory() {
  const unsigned n = 3000;
  Words registered = pattern(n);
  unsigned *alias, *managed;
  HIP(hipHostRegister(registered.data(), n * 4, hipHostRegisterMapped));
  HIP(hipHostGetDevicePointer((void **)&alias, registered.data(), 0));
  HIP(hipMallocManaged(&managed, n * 4));
  std::memcpy(managed, registered.data(), n * 4);
  enqueueStep(alias, n, 4);
  enqueueStep(managed, n, 4);
  HIP(hipDeviceSynchronize());
  HIP(hipHostUnregister(registered.data()));
  CHECK(registered == stepped(pattern(n), {4}));
  CHECK(registered == Words(managed, managed + n));
}

static void outOfMemory() {
  size_t before, after, total;
  void *memory;
  HIP(hipMemGetInfo(&before, &total));
  CHECK(hipMalloc(&memory, total + (1 << 30)) == hipErrorOutOfMemory);
  HIP(hipMalloc(&memory, total / 2));
  HIP(hipMemGetInfo(&after, &total));
  CHECK(before - after >= total / 2);
  HIP(hipFree(memory));
}

__constant__ unsigned weights[64];
__device__ unsigned totals[64] = {100, 200};

__global__ void weigh() { totals[threadIdx.x] += weights[63 - threadIdx.x]; }

static void symbols() {
  Words in = pattern(64), got(64), want(in.rbegin(), in.rend());
  want[0] += 100, want[1] += 200;
  HIP(hipMemcpyToSymbol(HIP_SYMBOL(weights), in.data(), 256));
  weigh<<<1, 64>>>();
  HIP(hipMemcpyFromSymbol(got.data(), HIP_SYMBOL(totals), 256));
  CHECK(got == want);
}

__global__ void greet() {
  if (threadIdx.x == 70) printf("block %u says %s %.2f\n", unsigned(blockIdx.x), "hello", 1.5 * blockIdx.x);
}

static void print() {
  greet<<<3, 128>>>();
  HIP(hipDeviceSynchronize());
}

// The indices depend on the data, so the array cannot live in registers.
template <unsigned size> __host__ __device__ unsigned shuffle(unsigned seed) {
  unsigned table[size];
  for (unsigned i = 0; i < size; i++) table[i] = seed + i * i;
  for (int i = 0; i < 20; i++) seed = table[seed % size] += seed / 3;
  return seed;
}

template <unsigned size> __global__ void shuffleAll(unsigned *words) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  words[i] = shuffle<size>(words[i]);
}

template <unsigned size> static void checkShuffle(unsigned blocks) {
  Words want = pattern(blocks * 128);
  unsigned *words = upload(want);
  shuffleAll<size><<<blocks, 128>>>(words);
  for (unsigned &word : want) word = shuffle<size>(word);
  CHECK(download(words, want.size()) == want);
}

// The queue's scratch memory has to appear, and then to grow.
static void scratch() {
  checkShuffle<300>(40);
  checkShuffle<3000>(3);
  checkShuffle<300>(2);
}

static size_t freeMemory() {
  size_t available, total;
  HIP(hipMemGetInfo(&available, &total));
  return available;
}

// A lower limit takes scratch memory from a queue, after the kernels that are using it.
static void reclaim() {
#if HIP_VERSION_MAJOR >= 7
  const size_t before = freeMemory(), much = size_t(1) << 30;
  size_t limit;
  HIP(hipDeviceGetLimit(&limit, hipExtLimitScratchCurrent));
  for (int round = 0; round < 3; round++) {
    HIP(hipDeviceSetLimit(hipExtLimitScratchCurrent, limit));
    checkShuffle<3000>(3);
    CHECK(freeMemory() + much < before);
    std::thread busy([] { checkShuffle<3000>(6); });
    HIP(hipDeviceSetLimit(hipExtLimitScratchCurrent, 1 << 20));
    busy.join();
    checkShuffle<300>(2);
  }
#else
  CHECK(!"a ROCm that has the limit");
#endif
}

static void peers() {
  const unsigned n = 100000;
  int count, canAccess;
  HIP(hipGetDeviceCount(&count));
  CHECK(count == 2);
  HIP(hipDeviceCanAccessPeer(&canAccess, 1, 0));
  CHECK(canAccess);
  unsigned *first = upload(pattern(n));
  HIP(hipDeviceEnablePeerAccess(1, 0));
  HIP(hipSetDevice(1));
  HIP(hipDeviceEnablePeerAccess(0, 0));
  unsigned *second = upload(Words(n));
  enqueueStep(first, n, 1);
  HIP(hipDeviceSynchronize());
  HIP(hipMemcpyPeer(second, 1, first, 0, n * 4));
  HIP(hipDeviceSynchronize());
  HIP(hipSetDevice(0));
  enqueueStep(second, n, 2);
  HIP(hipDeviceSynchronize());
  CHECK(download(second, n) == stepped(pattern(n), {1, 2}));
}

// A second process changes the first one's memory.
static void share() {
  int handles[2];
  hipIpcMemHandle_t handle;
  CHECK(pipe(handles) == 0);
  pid_t child = fork();
  if (child == 0) {
    void *words;
    close(handles[1]);
    CHECK(read(handles[0], &handle, sizeof handle) == sizeof handle);
    HIP(hipIpcOpenMemHandle(&words, handle, hipIpcMemLazyEnablePeerAccess));
    enqueueStep((unsigned *)words, 1000, 8);
    HIP(hipDeviceSynchronize());
    HIP(hipIpcCloseMemHandle(words));
    std::exit(0);
  }
  unsigned *words = upload(pattern(1000));
  HIP(hipIpcGetMemHandle(&handle, words));
  CHECK(write(handles[1], &handle, sizeof handle) == sizeof handle);
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  CHECK(download(words, 1000) == stepped(pattern(1000), {8}));
}

// The rest are judged by what they print, or by how they end.

static void devices() {
  int count = 0;
  (void)hipGetDeviceCount(&count); // it fails if there is none
  for (int i = 0; i < count; i++) {
    int bus;
    HIP(hipDeviceGetAttribute(&bus, hipDeviceAttributePciBusId, i));
    std::printf("bus %d\n", bus);
  }
}

static void fault() {
  enqueueStep((unsigned *)0x123456000, 1, 0);
  HIP(hipDeviceSynchronize());
}

__global__ void follow(unsigned **slots, unsigned *words) {
  slots[threadIdx.x] = &words[threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 40) slots[threadIdx.x + 1] = (unsigned *)0xbad000; // the cause
  __syncthreads();
  *slots[threadIdx.x] = 1; // the fault
}

static void dangling() {
  launch();
  follow<<<1, 64>>>(upload(std::vector<unsigned *>(64)), upload(Words(64)));
  HIP(hipDeviceSynchronize());
}

__global__ void giveUp() { __builtin_trap(); }

static void trap() {
  giveUp<<<1, 1>>>();
  HIP(hipDeviceSynchronize());
}

// It is killed while it holds most of the memory and a kernel runs.
static void die() {
  size_t available, total;
  void *memory;
  HIP(hipMemGetInfo(&available, &total));
  HIP(hipMalloc(&memory, total / 4 * 3));
  await<<<1, 1>>>(hostFlag());
  usleep(100000);
  raise(SIGKILL);
}

static void idle() {
  launch();
  std::puts("idle");
  std::fflush(stdout);
  std::getchar();
}

int main(int argc, char **argv) {
  const std::map<std::string, void (*)()> checks = {
      {"launch", launch},     {"atomics", atomics},       {"maths", maths},     {"streams", streams},
      {"threads", threads},   {"events", events},         {"graphs", graphs},   {"copies2D", copies2D},
      {"pageable", pageable}, {"hostMemory", hostMemory}, {"fills", fills},     {"outOfMemory", outOfMemory},
      {"overlappingPins", overlappingPins},
      {"symbols", symbols},   {"printf", print},          {"scratch", scratch}, {"peers", peers},
      {"share", share},       {"devices", devices},       {"fault", fault},     {"trap", trap},
      {"die", die},           {"idle", idle},             {"dangling", dangling}, {"reclaim", reclaim},
  };
  CHECK(argc == 2 && checks.count(argv[1]));
  checks.at(argv[1])();
  std::puts("ok");
}
