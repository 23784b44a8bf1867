// Instructions that AMD's hand-written kernels use, but that neither their tests nor ordinary source reach. The compiler
// picks each from an intrinsic of LLVM's, and the host works out what that intrinsic means. It prints "ok" at its end.
#include "check.h"

#include <hip/hip_fp8.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

using Words = std::vector<unsigned>;
using Triple = unsigned __attribute__((ext_vector_type(3)));
using Quad = unsigned __attribute__((ext_vector_type(4)));
using Eight = unsigned __attribute__((ext_vector_type(8)));
using Local = __attribute__((address_space(3))) void *;

__device__ unsigned buffer_cmpswap(unsigned value, unsigned expected, Quad, int offset, int scalar, int cache) __asm("llvm.amdgcn.raw.buffer.atomic.cmpswap.i32");
__device__ uint64_t buffer_cmpswap(uint64_t value, uint64_t expected, Quad, int offset, int scalar, int cache) __asm("llvm.amdgcn.raw.buffer.atomic.cmpswap.i64");
__device__ double buffer_add(double value, Quad, int offset, int scalar, int cache) __asm("llvm.amdgcn.raw.buffer.atomic.fadd.f64");
__device__ float buffer_add(float value, Quad, int offset, int scalar, int cache) __asm("llvm.amdgcn.raw.buffer.atomic.fadd.f32");
__device__ void buffer_load_lds(Quad, Local, int bytes, int offset, int scalar, int immediate, int cache) __asm("llvm.amdgcn.raw.buffer.load.lds");
__device__ unsigned scalar_load(Quad, int offset, int cache) __asm("llvm.amdgcn.s.buffer.load.i32");
__device__ Quad scalar_load4(Quad, int offset, int cache) __asm("llvm.amdgcn.s.buffer.load.v4i32");
__device__ Eight scalar_load8(Quad, int offset, int cache) __asm("llvm.amdgcn.s.buffer.load.v8i32");

// The last word of a descriptor is the one that rocBLAS's and hipBLASLt's kernels use.
#if defined(__GFX12__)
constexpr unsigned format = 0x30020000;
#elif defined(__GFX10__) || defined(__GFX11__)
constexpr unsigned format = 0x31004000;
#else
constexpr unsigned format = 0x00020000;
#endif

__device__ Quad describe(const void *base, unsigned bytes) { return {unsigned(uint64_t(base)), unsigned(uint64_t(base) >> 32), bytes, format}; }

constexpr int lanes = 64;
static std::mt19937 chance;

static Words random_words(size_t count) {
  Words words(count);
  std::generate(words.begin(), words.end(), std::ref(chance));
  return words;
}

// Odd lanes expect another value, and the last eight lie beyond the buffer.
template <class T> __global__ void swap_if(T *data, T *seen) {
  unsigned i = threadIdx.x;
  seen[i] = buffer_cmpswap(~data[i], data[i] + i % 2, describe(data, (lanes - 8) * sizeof(T)), i * sizeof(T), 0, 0);
}

template <class T> void compare_and_swap() {
  std::vector<T> before(lanes);
  for (T &x : before) x = T(chance()) * chance();
  T *data = upload(before), *seen = upload(std::vector<T>(lanes, 1));
  swap_if<<<1, lanes>>>(data, seen);
  auto after = download(data, lanes), old = download(seen, lanes);
  for (int i = 0; i < lanes; i++) {
    bool inside = i < lanes - 8;
    CHECK(after[i] == (inside && i % 2 == 0 ? ~before[i] : before[i]));
    CHECK(old[i] == (inside ? before[i] : 0));
  }
}

template <class T> __global__ void add_up(T *sums) {
#if defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
  buffer_add(T(threadIdx.x) / 4, describe(sums, 4 * sizeof(T)), threadIdx.x % 4 * sizeof(T), 0, 0);
#else
  atomicAdd(&sums[threadIdx.x % 4], T(threadIdx.x) / 4);
#endif
}

template <class T> void atomic_sums() {
  std::vector<T> want(4, 1);
  T *sums = upload(want);
  add_up<<<3, lanes>>>(sums);
  for (int i = 0; i < 3 * lanes; i++) want[i % 4] += T(i % lanes) / 4;
  CHECK(download(sums, 4) == want);
}

// Lanes read backwards, so that a lane's place in LDS cannot follow from its address. The immediate moves both.
__global__ void through_lds(const unsigned *in, unsigned *out) {
  __shared__ unsigned tile[lanes + 4];
  unsigned i = threadIdx.x;
#if defined(__GFX9__)
  buffer_load_lds(describe(in, 4 * 2 * lanes), (Local)tile, 4, 4 * (lanes - 1 - i), 4 * 8, 4 * 4, 0);
#else
  tile[i + 4] = in[lanes - 1 - i + 12];
#endif
  __syncthreads();
  out[i] = tile[i + 4];
}

static void loads_into_lds() {
  Words in = random_words(2 * lanes);
  unsigned *out = upload(Words(lanes));
  through_lds<<<1, lanes>>>(upload(in), out);
  CHECK(download(out, lanes) == Words(in.rend() - 12 - lanes, in.rend() - 12));
}

__global__ void copy_triples(unsigned *in, unsigned *out) {
  auto from = __builtin_amdgcn_make_buffer_rsrc(in, 0, 12 * lanes, format), to = __builtin_amdgcn_make_buffer_rsrc(out, 0, 16 * lanes, format);
  Triple three = __builtin_amdgcn_raw_buffer_load_b96(from, 12 * threadIdx.x, 0, 0);
  __builtin_amdgcn_raw_buffer_store_b96(three.zxy, to, 16 * threadIdx.x, 0, 0);
}

static void triples() {
  Words in = random_words(3 * lanes), want(4 * lanes, 7);
  unsigned *out = upload(want);
  copy_triples<<<1, lanes>>>(upload(in), out);
  for (int i = 0; i < 3 * lanes; i++) want[i / 3 * 4 + (i + 1) % 3] = in[i];
  CHECK(download(out, want.size()) == want);
}

__global__ void read_scalars(const unsigned *in, unsigned *out, int offset) {
  Quad buffer = describe(in, 4 * 16);
  *(Eight *)out = scalar_load8(buffer, offset, 0);
  *(Quad *)(out + 8) = scalar_load4(buffer, offset + 32, 0);
  out[12] = scalar_load(buffer, 4 * 13, 0);
  out[13] = scalar_load(buffer, 4 * 16, 0);
}

static void scalar_buffers() {
  Words in = random_words(32), want(in.begin() + 1, in.begin() + 14);
  unsigned *out = upload(Words(14, 7));
  read_scalars<<<1, 1>>>(upload(in), out, 4);
  want.push_back(0);
  CHECK(download(out, 14) == want);
}

__global__ void saturate(const unsigned *in, unsigned *out) {
  unsigned i = threadIdx.x, a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2];
#if defined(__GFX11__) || defined(__GFX12__)
  out[4 * i] = __builtin_amdgcn_sudot4(true, a, true, b, c, true);
#else
  out[4 * i] = __builtin_amdgcn_sdot4(a, b, c, true);
#endif
  out[4 * i + 1] = __builtin_amdgcn_udot4(a, b, c, true);
  out[4 * i + 2] = __builtin_elementwise_sub_sat(a, b);
  out[4 * i + 3] = __builtin_elementwise_sub_sat(int(a), int(b));
}

static void clamps() {
  Words in = random_words(3 * lanes), want;
  for (int i = 0; i < lanes; i++) {
    unsigned a = in[3 * i], b = in[3 * i + 1], &c = in[3 * i + 2];
    c = (i % 2 ? 0x80000000 : 0) + c % 8192 - 4096; // near the ends of both ranges
    int64_t with_sign = int(c), without = c;
    for (int shift = 0; shift < 32; shift += 8) {
      with_sign += int8_t(a >> shift) * int8_t(b >> shift);
      without += uint8_t(a >> shift) * uint8_t(b >> shift);
    }
    auto to_int = [](int64_t x) { return unsigned(std::clamp<int64_t>(x, INT32_MIN, INT32_MAX)); };
    want.insert(want.end(), {to_int(with_sign), unsigned(std::min<int64_t>(without, UINT32_MAX)), a > b ? a - b : 0, to_int(int64_t(int(a)) - int(b))});
  }
  unsigned *out = upload(Words(want.size()));
  saturate<<<1, lanes>>>(upload(in), out);
  CHECK(download(out, want.size()) == want);
}

struct Narrowed {
  unsigned nearest, stochastic; // each with the other bytes of 0x55555555
  float widened[3];
};

template <bool bf8> __global__ void narrow(const float *in, const unsigned *random, Narrowed *out) {
#if defined(__gfx942__) || defined(__gfx950__) || defined(__GFX12__)
  unsigned i = blockIdx.x * lanes + threadIdx.x, bytes = (i & 0xff) << 16 | ~i << 24;
  auto pair = bf8 ? __builtin_amdgcn_cvt_pk_f32_bf8(bytes, true) : __builtin_amdgcn_cvt_pk_f32_fp8(bytes, true);
  out[i] = {
      unsigned(bf8 ? __builtin_amdgcn_cvt_pk_bf8_f32(in[i], -in[i], 0x55555555, true) : __builtin_amdgcn_cvt_pk_fp8_f32(in[i], -in[i], 0x55555555, true)),
      unsigned(bf8 ? __builtin_amdgcn_cvt_sr_bf8_f32(in[i], random[i], 0x55555555, 1) : __builtin_amdgcn_cvt_sr_fp8_f32(in[i], random[i], 0x55555555, 1)),
      {bf8 ? __builtin_amdgcn_cvt_f32_bf8(bytes, 2) : __builtin_amdgcn_cvt_f32_fp8(bytes, 2), pair[0], pair[1]},
  };
#endif
}

// The judge is the code by which HIP converts on the host. It takes the low bits of a random number, and a GPU the high ones.
template <bool bf8, bool fnuz> void eight_bit_floats() {
  constexpr int count = 64 * lanes, fraction = bf8 ? 2 : 3, exponent = bf8 ? 5 : 4;
  Words random = random_words(count);
  std::vector<float> in(count);
  for (int i = 0; i < count; i++) {
    float significand = i % 2 ? 1 + chance() % 16 / 16.f : 1 + chance() % (1 << 23) / float(1 << 23); // ties, and any
    in[i] = std::ldexp(significand, bf8 ? int(chance() % 34) - 19 : int(chance() % 19) - 12);
  }
  Narrowed *out = upload(std::vector<Narrowed>(count));
  narrow<bf8><<<count / lanes, lanes>>>(upload(in), upload(random), out);
  auto to = [](float x, bool stochastic = false, unsigned bits = 0) -> unsigned {
    return internal::cast_to_f8<float, fnuz>(x, fraction, exponent, false, stochastic, bits >> (9 + fraction));
  };
  auto is = [](float got, uint8_t byte) {
    float want = internal::cast_from_f8<float, fnuz>(byte, fraction, exponent);
    return std::isnan(want) ? std::isnan(got) : std::memcmp(&got, &want, sizeof got) == 0;
  };
  auto got = download(out, count);
  for (int i = 0; i < count; i++) {
    CHECK(got[i].nearest == (0x5555 | to(in[i]) << 16 | to(-in[i]) << 24));
    CHECK(got[i].stochastic == (0x55550055 | to(in[i], true, random[i]) << 8));
    CHECK(is(got[i].widened[0], i) && is(got[i].widened[1], i) && is(got[i].widened[2], ~i));
  }
}

int main() {
  compare_and_swap<unsigned>();
  compare_and_swap<uint64_t>();
  atomic_sums<float>();
  atomic_sums<double>();
  loads_into_lds();
  triples();
  scalar_buffers();
  clamps();
  hipDeviceProp_t gpu;
  HIP(hipGetDeviceProperties(&gpu, 0));
  if (gpu.major == 9 && gpu.minor == 4) {
    eight_bit_floats<false, true>();
    eight_bit_floats<true, true>();
  } else if (gpu.major == 12 || (gpu.major == 9 && gpu.minor == 5)) {
    eight_bit_floats<false, false>();
    eight_bit_floats<true, false>();
  }
  std::puts("ok");
}
