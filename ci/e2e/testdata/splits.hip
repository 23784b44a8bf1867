// Runs hipBLASLt's kernels that split K among workgroups and add up the parts themselves, which they arrange with scalar
// atomics and stores. Its own tests do not reach them. Factors are -1, 0 and 1, so every sum is exact. It prints "ok".
#include "check.h"

#include <hipblaslt/hipblaslt-ext.hpp>

#include <random>

#define BLAS(call) CHECK((call) == HIPBLAS_STATUS_SUCCESS)

int main() {
  const int m = 72, n = 40, k = 1024, most = 12;
  const size_t room = 32 << 20;
  std::mt19937 chance;
  std::vector<_Float16> a(m * k), b(k * n);
  for (auto *factor : {&a, &b})
    for (_Float16 &x : *factor) x = int(chance() % 3) - 1;
  std::vector<float> want(m * n), stale(m * n, 0.5f);
  for (int j = 0; j < n; j++)
    for (int i = 0; i < m; i++)
      for (int l = 0; l < k; l++) want[j * m + i] += float(a[l * m + i]) * float(b[j * k + l]);

  hipblasLtHandle_t handle;
  BLAS(hipblasLtCreate(&handle));
  std::vector<hipblasLtMatmulHeuristicResult_t> kernels;
#define KINDS HIPBLAS_OP_N, HIPBLAS_OP_N, HIP_R_16F, HIP_R_16F, HIP_R_32F, HIP_R_32F, HIPBLAS_COMPUTE_32F
  BLAS(hipblaslt_ext::getAllAlgos(handle, hipblaslt_ext::GemmType::HIPBLASLT_GEMM, KINDS, kernels));
  hipblaslt_ext::Gemm gemm(handle, KINDS);
  float one = 1, zero = 0, *d = upload(stale);
  hipblaslt_ext::GemmEpilogue epilogue;
  hipblaslt_ext::GemmInputs inputs;
  inputs.setA(upload(a)), inputs.setB(upload(b)), inputs.setC(d), inputs.setD(d), inputs.setAlpha(&one), inputs.setBeta(&zero);
  BLAS(gemm.setProblem(m, n, k, 1, epilogue, inputs));
  gemm.setMaxWorkspaceBytes(room);
  void *workspace;
  HIP(hipMalloc(&workspace, room));

  int ran = 0;
  for (auto &kernel : kernels) {
    hipblaslt_ext::GemmTuning tuning;
    tuning.setSplitK(2 + ran % 5);
    size_t needs;
    bool adds_up = hipblaslt_ext::getKernelNameFromAlgo(handle, kernel.algo).find("_GSUAMBSK_") != std::string::npos;
    if (!adds_up || gemm.isAlgoSupported(kernel.algo, tuning, needs) != HIPBLAS_STATUS_SUCCESS || needs > room) continue;
    HIP(hipMemcpy(d, stale.data(), stale.size() * sizeof(float), hipMemcpyHostToDevice));
    BLAS(gemm.initialize(kernel.algo, tuning, workspace));
    BLAS(gemm.run(nullptr));
    CHECK(download(d, want.size()) == want);
    if (++ran == most) break;
  }
  CHECK(ran > 0);
  std::puts("ok");
}
