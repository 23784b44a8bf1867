// Runs rocBLAS's GEMM kernels by number, so also those that its own choice would never pick for a small problem, and
// checks each against plain loops. It prints "ok" and, on standard error, how many it ran.
//
//   solutions COUNT SEED
//
// COUNT kernels are drawn for each type, pair of transposes and shape. Factors are -1, 0 and 1, so every sum is exact.
#define ROCBLAS_BETA_FEATURES_API
#define ROCBLAS_NO_DEPRECATED_WARNINGS
#include "check.h"

#include <rocblas/rocblas.h>

#include <algorithm>
#include <complex>
#include <cstring>
#include <random>

#define BLAS(call) CHECK((call) == rocblas_status_success)

using Number = std::complex<double>;
using Bytes = std::vector<char>;

template <class T> void append(Bytes &bytes, T value) { bytes.insert(bytes.end(), (char *)&value, (char *)(&value + 1)); }

static bool is_complex(rocblas_datatype type) { return type == rocblas_datatype_f32_c || type == rocblas_datatype_f64_c; }

static Bytes encode(rocblas_datatype type, const std::vector<Number> &numbers) {
  Bytes bytes;
  for (Number x : numbers) {
    switch (type) {
    case rocblas_datatype_i8_r: append(bytes, int8_t(x.real())); break;
    case rocblas_datatype_i32_r: append(bytes, int32_t(x.real())); break;
    case rocblas_datatype_f16_r: append(bytes, _Float16(float(x.real()))); break;
    case rocblas_datatype_bf16_r: append(bytes, rocblas_bfloat16(float(x.real()))); break;
    case rocblas_datatype_f32_r: append(bytes, float(x.real())); break;
    case rocblas_datatype_f64_r: append(bytes, x.real()); break;
    case rocblas_datatype_f32_c: append(bytes, std::complex<float>(x)); break;
    default: append(bytes, x);
    }
  }
  return bytes;
}

struct Types {
  const char *name;
  rocblas_datatype factor, result, compute;
};

struct Shape {
  int m, n, k;
};

static std::mt19937 chance;
static int ran, wrong;

// C has no zeros, so that a zero in the result is always positive.
static std::vector<Number> random_matrix(int size, rocblas_datatype type, bool zeros) {
  auto part = [&] { return zeros ? int(chance() % 3) - 1 : int(chance() % 2) * 2 - 1; };
  std::vector<Number> numbers(size);
  for (Number &x : numbers) x = Number(part(), is_complex(type) ? part() : 0);
  return numbers;
}

static void try_problem(rocblas_handle handle, Types types, bool transpose_a, bool transpose_b, Shape shape, size_t count) {
  auto [m, n, k] = shape;
  // The rows beyond m must stay as they are.
  int lda = transpose_a ? k : m, ldb = transpose_b ? n : k, ldc = m + 8;
  auto a = random_matrix(m * k, types.factor, true), b = random_matrix(k * n, types.factor, true);
  auto c = random_matrix(ldc * n, types.result, false), sums = c;
  for (int j = 0; j < n; j++)
    for (int i = 0; i < m; i++)
      for (int l = 0; l < k; l++) sums[j * ldc + i] += a[transpose_a ? i * lda + l : l * lda + i] * b[transpose_b ? l * ldb + j : j * ldb + l];

  Bytes one = encode(types.compute, {1}), before = encode(types.result, c), want = encode(types.result, sums), got(want.size());
  char *gpu_a = upload(encode(types.factor, a)), *gpu_b = upload(encode(types.factor, b)), *gpu_c = upload(before);
  auto op = [](bool transpose) { return transpose ? rocblas_operation_transpose : rocblas_operation_none; };
#define PROBLEM                                                                                                          \
  handle, op(transpose_a), op(transpose_b), m, n, k, one.data(), gpu_a, types.factor, lda, gpu_b, types.factor, ldb, one.data(), \
      gpu_c, types.result, ldc, gpu_c, types.result, ldc, types.compute, rocblas_gemm_algo_solution_index
  int size = 0;
  BLAS(rocblas_gemm_ex_get_solutions(PROBLEM, 0, nullptr, &size));
  std::vector<int> solutions(size);
  BLAS(rocblas_gemm_ex_get_solutions(PROBLEM, 0, solutions.data(), &size));
  std::shuffle(solutions.begin(), solutions.end(), chance);
  solutions.resize(std::min(count, solutions.size()));

  for (int solution : solutions) {
    HIP(hipMemcpy(gpu_c, before.data(), before.size(), hipMemcpyHostToDevice));
    BLAS((rocblas_gemm_ex)(PROBLEM, solution, 0)); // the function, and not the macro of that name
    HIP(hipMemcpy(got.data(), gpu_c, got.size(), hipMemcpyDeviceToHost));
    ran++;
    if (got != want) {
      size_t at = (std::mismatch(got.begin(), got.end(), want.begin()).first - got.begin()) / (got.size() / c.size());
      std::fprintf(stderr, "%s %c%c %dx%dx%d: solution %d is wrong at row %zu, column %zu\n", types.name, "NT"[transpose_a],
                   "NT"[transpose_b], m, n, k, solution, at % ldc, at / ldc);
      wrong++;
    }
  }
  for (char *buffer : {gpu_a, gpu_b, gpu_c}) HIP(hipFree(buffer));
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  chance.seed(std::atoi(argv[2]));
  const auto f16 = rocblas_datatype_f16_r, bf16 = rocblas_datatype_bf16_r, f32 = rocblas_datatype_f32_r, f64 = rocblas_datatype_f64_r;
  const auto i32 = rocblas_datatype_i32_r, c32 = rocblas_datatype_f32_c, c64 = rocblas_datatype_f64_c;
  const Types all[] = {
      {"f16", f16, f16, f16},    {"f16 in f32", f16, f16, f32},    {"f16 to f32", f16, f32, f32},
      {"bf16", bf16, bf16, f32}, {"bf16 to f32", bf16, f32, f32},  {"i8", rocblas_datatype_i8_r, i32, i32},
      {"f32", f32, f32, f32},    {"f64", f64, f64, f64},           {"complex f32", c32, c32, c32},
      {"complex f64", c64, c64, c64},
  };
  rocblas_handle handle;
  BLAS(rocblas_create_handle(&handle));
  for (Types types : all)
    for (int transposes = 0; transposes < 4; transposes++)
      for (Shape shape : {Shape{67, 45, 77}, Shape{128, 64, 128}}) // some kernels take only whole tiles
        try_problem(handle, types, transposes & 1, transposes & 2, shape, std::atoi(argv[1]));
  BLAS(rocblas_destroy_handle(handle));
  std::fprintf(stderr, "%d of %d kernels are right\n", ran - wrong, ran);
  CHECK(ran > 0 && wrong == 0);
  std::puts("ok");
}
