#include "shared.h"

extern "C" __global__ void gelu(__half *y, const __half *x, int n, float scale) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float v = __half2float(x[i]) * scale;
  y[i] = __float2half(0.5f * v * (1 + tanhf(0.7978845608f * (v + 0.044715f * v * v * v))));
}

// It echoes every member, so that a wrong offset shows.
extern "C" __global__ void echo_layer(double *out, Layer layer) {
  double members[] = {double(layer.tag), layer.gain, double(layer.activation), layer.bias.w, float(layer.weights[1]),
                      double(layer.as_int), double(layer.high), double(layer.options.on), double(layer.options.range[1][0])};
  for (double member : members) *out++ = member;
}
