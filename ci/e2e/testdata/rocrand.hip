// rocRAND's device API against the same code on the host, and its precompiled generators against the device API
// and the moments of their distributions.
#include "check.h"

#define FQUALIFIERS __forceinline__ __host__ __device__
#include <rocrand/rocrand.h>
#include <rocrand/rocrand_kernel.h>

#include <cmath>

#define RAND(call) CHECK((call) == ROCRAND_STATUS_SUCCESS)

struct Draws {
  unsigned bits;
  float uniform;
  double normal;
};

template <class State> __host__ __device__ Draws draw(unsigned id) {
  State state;
  rocrand_init(1234, id, 3 * id, &state);
  return {rocrand(&state), rocrand_uniform(&state), rocrand_normal_double(&state)};
}

template <class State> __global__ void draw_all(Draws *out) { out[threadIdx.x] = draw<State>(threadIdx.x); }

template <class State> void agrees_with_host() {
  const unsigned count = 100;
  Draws *out = upload(std::vector<Draws>(count));
  draw_all<State><<<1, count>>>(out);
  std::vector<Draws> got = download(out, count);
  for (unsigned i = 0; i < count; i++) {
    Draws want = draw<State>(i);
    CHECK(got[i].bits == want.bits);
    CHECK(std::abs(got[i].uniform - want.uniform) < 1e-7);
    CHECK(std::abs(got[i].normal - want.normal) < 1e-12);
  }
}

const size_t count = 1 << 16;

template <class T> void has_moments(const T *device, double mean, double variance) {
  double sum = 0, squares = 0;
  for (T x : download(device, count)) sum += x - mean, squares += (x - mean) * (x - mean);
  CHECK(std::abs(sum / count) < 5 * std::sqrt(variance / count));
  CHECK(std::abs(squares / count / variance - 1) < 0.03);
}

int main() {
  agrees_with_host<rocrand_state_xorwow>();
  agrees_with_host<rocrand_state_mrg32k3a>();
  agrees_with_host<rocrand_state_philox4x32_10>();

  unsigned *whole = upload(std::vector<unsigned>(count));
  float *floats = upload(std::vector<float>(count));
  double *doubles = upload(std::vector<double>(count));
  for (rocrand_rng_type type : {ROCRAND_RNG_PSEUDO_PHILOX4_32_10, ROCRAND_RNG_PSEUDO_MTGP32, ROCRAND_RNG_QUASI_SOBOL32}) {
    rocrand_generator generator;
    RAND(rocrand_create_generator(&generator, type));
    if (type == ROCRAND_RNG_PSEUDO_PHILOX4_32_10) {
      RAND(rocrand_set_seed(generator, 99));
      RAND(rocrand_generate(generator, whole, count));
      rocrand_state_philox4x32_10 state;
      rocrand_init(99, 0, 0, &state);
      for (unsigned x : download(whole, count)) CHECK(x == rocrand(&state));
    }
    RAND(rocrand_generate_uniform(generator, floats, count));
    has_moments(floats, 0.5, 1.0 / 12);
    RAND(rocrand_generate_normal(generator, floats, count, 3, 2));
    has_moments(floats, 3, 4);
    RAND(rocrand_generate_normal_double(generator, doubles, count, -1, 3));
    has_moments(doubles, -1, 9);
    RAND(rocrand_generate_poisson(generator, whole, count, 20));
    has_moments(whole, 20, 20);
    RAND(rocrand_destroy_generator(generator));
  }
  std::puts("ok");
}
