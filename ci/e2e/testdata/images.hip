// Uses textures and surfaces as HIP programs do, and checks each result on the host.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define EXPECT(condition) \
  do { if (!(condition)) printf("line %d: %s\n", __LINE__, #condition), exit(1); } while (0)
#define CHECK(call) \
  do { if (hipError_t e = (call)) printf("line %d: %s\n", __LINE__, hipGetErrorName(e)), exit(1); } while (0)

template <class F> __global__ void each(F f, float *out) { out[blockIdx.x * 64 + threadIdx.x] = f(blockIdx.x * 64 + threadIdx.x); }

// Runs f(i) on the device for each i below n, a multiple of 64, and compares with want(i).
template <class F, class G> void compare(int line, int n, F f, G want, float tolerance = 0) {
  float *out;
  CHECK(hipHostMalloc(&out, n * sizeof *out));
  each<<<n / 64, 64>>>(f, out);
  CHECK(hipDeviceSynchronize());
  for (int i = 0; i < n; i++)
    if (!(std::fabs(out[i] - want(i)) <= tolerance)) printf("line %d: element %d is %g, not %g\n", line, i, out[i], double(want(i))), exit(1);
  CHECK(hipHostFree(out));
}

template <class T> std::vector<T> ramp(int n) {
  std::vector<T> values(n);
  for (int i = 0; i < n; i++) values[i] = T(i);
  return values;
}

hipResourceDesc resource(hipArray_t array) {
  hipResourceDesc r = {};
  r.resType = hipResourceTypeArray, r.res.array.array = array;
  return r;
}

hipTextureObject_t texture_of(hipResourceDesc r, hipTextureFilterMode filter = hipFilterModePoint, hipTextureAddressMode mode = hipAddressModeClamp,
                           bool normalized = false, hipTextureReadMode read = hipReadModeElementType) {
  hipTextureDesc d = {};
  d.addressMode[0] = d.addressMode[1] = d.addressMode[2] = mode;
  d.filterMode = filter, d.normalizedCoords = normalized, d.readMode = read;
  hipTextureObject_t t;
  CHECK(hipCreateTextureObject(&t, &r, &d, nullptr));
  return t;
}

template <class T> hipArray_t array2D(const std::vector<T> &texels, int width, int height, unsigned flags = 0) {
  hipChannelFormatDesc format = hipCreateChannelDesc<T>();
  hipArray_t array;
  CHECK(hipMallocArray(&array, &format, width, height, flags));
  CHECK(hipMemcpy2DToArray(array, 0, 0, texels.data(), width * sizeof(T), width * sizeof(T), std::max(height, 1), hipMemcpyHostToDevice));
  return array;
}

hipArray_t array3D(int width, int height, int depth, unsigned flags) {
  const int rows = height ? height : 1;
  std::vector<float> texels = ramp<float>(width * rows * depth);
  hipChannelFormatDesc format = hipCreateChannelDesc<float>();
  hipMemcpy3DParms copy = {};
  copy.extent = make_hipExtent(width, rows, depth), copy.kind = hipMemcpyHostToDevice;
  copy.srcPtr = make_hipPitchedPtr(texels.data(), width * sizeof(float), width, rows);
  CHECK(hipMalloc3DArray(&copy.dstArray, &format, make_hipExtent(width, height, depth), flags));
  CHECK(hipMemcpy3D(&copy));
  return copy.dstArray;
}

void planes() {
  for (int w : {8, 40, 328}) {
    const int h = w;
    hipResourceDesc r = resource(array2D(ramp<float>(w * h), w, h));
    auto t = texture_of(r);
    compare(__LINE__, w * h, [=] __device__(int i) { return tex2D<float>(t, i % w, i / w); }, [](int i) { return i; });
    t = texture_of(r, hipFilterModeLinear);
    compare(__LINE__, w * h, [=] __device__(int i) { return tex2D<float>(t, i % w + 0.75f, i / w + 1.0f); },
            [=](int i) { return std::min(i % w + 0.25f, w - 1.f) + w * std::min(i / w + 0.5f, h - 1.f); });
    auto shifted = [=](hipTextureObject_t t) { return [=] __device__(int i) { return tex2D<float>(t, (i % w + 0.5f) / w - 1, (i / w + 0.5f) / h); }; };
    compare(__LINE__, w * h, shifted(texture_of(r, hipFilterModePoint, hipAddressModeWrap, true)), [](int i) { return i; });
    compare(__LINE__, w * h, shifted(texture_of(r, hipFilterModePoint, hipAddressModeMirror, true)), [=](int i) { return i / w * w + w - 1 - i % w; });
    compare(__LINE__, w * h, shifted(texture_of(r, hipFilterModePoint, hipAddressModeBorder, true)), [](int) { return 0; });
  }
}

void smallTypes() {
  auto t = texture_of(resource(array2D(ramp<unsigned char>(256), 16, 16)), hipFilterModePoint, hipAddressModeClamp, false, hipReadModeNormalizedFloat);
  compare(__LINE__, 256, [=] __device__(int i) { return tex2D<float>(t, i % 16, i / 16); }, [](int i) { return i / 255.f; });
  std::vector<short4> texels;
  for (int i = 0; i < 128; i++) texels.push_back(make_short4(1, 2, -i, 4));
  t = texture_of(resource(array2D(texels, 128, 0)));
  compare(__LINE__, 128, [=] __device__(int i) { return float(tex1D<short4>(t, i).z); }, [](int i) { return -i; });
}

void volumes() {
  const int w = 48, h = 36, d = 20;
  auto t = texture_of(resource(array3D(w, h, d, 0)), hipFilterModeLinear);
  compare(__LINE__, w * h * (d - 1), [=] __device__(int i) { return tex3D<float>(t, i % w + 0.5f, i / w % h + 0.5f, i / w / h + 0.75f); },
          [](int i) { return i + w * h / 4; });
  t = texture_of(resource(array3D(w, h, d, hipArrayLayered)));
  compare(__LINE__, w * h * d, [=] __device__(int i) { return tex2DLayered<float>(t, i % w, i / w % h, i / w / h); }, [](int i) { return i; });
#if HIP_VERSION_MAJOR >= 6
  t = texture_of(resource(array3D(w, 0, d, hipArrayLayered)));
  compare(__LINE__, w * d, [=] __device__(int i) { return tex1DLayered<float>(t, i % w, i / w); }, [](int i) { return i; });
#endif
}

void linearMemory() {
  const int w = 100, h = 16;
  std::vector<float> texels = ramp<float>(w * h);
  hipResourceDesc r = {};
  r.resType = hipResourceTypeLinear, r.res.linear.desc = hipCreateChannelDesc<float>(), r.res.linear.sizeInBytes = 4 * w * h;
  CHECK(hipMalloc(&r.res.linear.devPtr, 4 * w * h));
  CHECK(hipMemcpy(r.res.linear.devPtr, texels.data(), 4 * w * h, hipMemcpyHostToDevice));
  auto t = texture_of(r);
  compare(__LINE__, w * h, [=] __device__(int i) { return tex1Dfetch<float>(t, i); }, [](int i) { return i; });

  r = {};
  auto &p = r.res.pitch2D;
  r.resType = hipResourceTypePitch2D, p.desc = hipCreateChannelDesc<float>(), p.width = w, p.height = h;
  CHECK(hipMallocPitch(&p.devPtr, &p.pitchInBytes, 4 * w, h));
  CHECK(hipMemcpy2D(p.devPtr, p.pitchInBytes, texels.data(), 4 * w, 4 * w, h, hipMemcpyHostToDevice));
  t = texture_of(r);
  compare(__LINE__, w * h, [=] __device__(int i) { return tex2D<float>(t, i % w, i / w); }, [](int i) { return i; });
}

// ROCm 5.2 refuses arrays for surfaces.
#if HIP_VERSION_MAJOR >= 6
void surfaces() {
  const int w = 72, h = 56;
  std::vector<int> texels = ramp<int>(w * h);
  hipResourceDesc r = resource(array2D(texels, w, h, hipArraySurfaceLoadStore));
  hipSurfaceObject_t s;
  CHECK(hipCreateSurfaceObject(&s, &r));
  compare(__LINE__, w * h, [=] __device__(int i) {
    int old;
    surf2Dread(&old, s, i % w * 4, i / w);
    surf2Dwrite(-3 * old, s, i % w * 4, i / w);
    return float(old);
  }, [](int i) { return i; });
  CHECK(hipMemcpy2DFromArray(texels.data(), 4 * w, r.res.array.array, 0, 0, 4 * w, h, hipMemcpyDeviceToHost));
  for (int i = 0; i < w * h; i++) EXPECT(texels[i] == -3 * i);
  CHECK(hipDestroySurfaceObject(s));

  r = resource(array3D(8, 8, 8, hipArraySurfaceLoadStore));
  CHECK(hipCreateSurfaceObject(&s, &r));
  compare(__LINE__, 512, [=] __device__(int i) {
    float value;
    surf3Dread(&value, s, i % 8 * 4, i / 8 % 8, i / 64);
    return value;
  }, [](int i) { return i; });
}
#else
void surfaces() {}
#endif

int main() {
  planes(), smallTypes(), volumes(), linearMemory(), surfaces();
  puts("ok");
}
