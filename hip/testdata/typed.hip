#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

struct Particle { char kind; double mass; float2 at; const int *neighbours; };

__global__ void mangled(float *out, int n, float scale, const __half *halves, __hip_bfloat16 weight, float4 *quads, void *anything) {}
extern "C" __global__ void plain(double *out, Particle particle, const Particle *others) {}
