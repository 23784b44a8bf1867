#include "shared.h"

struct __attribute__((packed)) Packed { char a; int b; };
struct Node { Node *next; __half2 value; __hip_bfloat16 weight; };
template <class T> struct Pair { T first, second; };

template <class T, int N> __global__ void fill(T *out, Pair<T> pair) { out[N] = pair.first + pair.second; }
template __global__ void fill<float, 1>(float *, Pair<float>);
template __global__ void fill<long, 0>(long *, Pair<long>);

namespace net {
__global__ void step(int *out, Node node, Node *others, Layer layer) { *out = float(node.next->value.y + others[1].value.x) + layer.gain; }
__global__ void step(void *type, Packed stream, int, float3 shape) { *(int *)type = stream.b + shape.z; }
}

extern "C" __global__ void close() {}
