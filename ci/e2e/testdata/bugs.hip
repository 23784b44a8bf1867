// Programs with one bug each, which a second argument mends. None of them notices it.
#include "check.h"

#include <string>
#include <unistd.h>

__global__ void count(int *out, int last) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= last) out[i] = i; // overrun
}

__global__ void sum(const int *in, int *out) {
  out[threadIdx.x] = in[threadIdx.x] + 1; // freed
}

__global__ void mirror(int *words, bool waits) {
  __shared__ int tile[256];
  tile[threadIdx.x] = words[threadIdx.x]; // unsynchronised
  if (waits) __syncthreads();
  words[threadIdx.x] = tile[255 - threadIdx.x]; // unsynchronised
}

__global__ void fold(int *words, bool waits) {
  __shared__ volatile int tile[128];
  tile[threadIdx.x] = words[threadIdx.x]; // volatile
  if (waits) __syncthreads();
  if (threadIdx.x < 64) words[threadIdx.x] = tile[threadIdx.x] + tile[threadIdx.x + 64];
}

__global__ void advance(int *words) {
  words[threadIdx.x]++; // unordered
}

int main(int argc, char **argv) {
  const std::string bug = argv[1];
  const bool mended = argc > 2;
  int *first = upload(std::vector<int>(1000)), *second = upload(std::vector<int>(1000));
  if (bug == "overrun") count<<<4, 256>>>(first, mended ? 999 : 1000);
  if (bug == "unsynchronised") mirror<<<1, 256>>>(first, mended);
  if (bug == "volatile") fold<<<1, 128>>>(first, mended);
  if (bug == "unordered") {
    hipStream_t streams[2];
    for (auto &stream : streams) HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    advance<<<1, 64, 0, streams[0]>>>(first);
    if (mended) HIP(hipStreamSynchronize(streams[0]));
    else usleep(100000);
    advance<<<1, 64, 0, streams[1]>>>(first);
  }
  if (bug == "freed") {
    if (!mended) HIP(hipFree(first));
    sum<<<1, 64>>>(first, second);
  }
  HIP(hipDeviceSynchronize());
}
