#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

enum class Activation : short { NONE = -1, TANH_GELU = 3 };

struct Base { char tag; };
struct Layer : Base {
  double gain;
  Activation activation;
  float4 bias;
  const __half *weights;
  union { int as_int; float as_float; };
  unsigned low : 3, high : 7;
  struct { bool on; short range[2][2]; } options;
};
