// A program's calls of HIP and ROCTX, for a trace. Only the library of a traced job has this file.
#include "note.h"
#include "preload.h"

// None takes a floating-point argument, or more than 16 words.
#define CALLS(X)                                                                                                                   \
  X(hipInit) X(hipSetDevice) X(hipDeviceReset) X(hipDeviceEnablePeerAccess)                                                        \
  X(hipLaunchKernel) X(hipLaunchKernel_spt) X(hipLaunchKernelExC) X(hipExtLaunchKernel) X(hipLaunchCooperativeKernel)              \
  X(hipModuleLaunchKernel) X(hipModuleLaunchCooperativeKernel) X(hipExtModuleLaunchKernel) X(hipDrvLaunchKernelEx)                 \
  X(hipLaunchHostFunc) X(hipModuleLoad) X(hipModuleLoadData) X(hipModuleLoadDataEx) X(hipModuleUnload)                             \
  X(hipMalloc) X(hipMallocManaged) X(hipMallocPitch) X(hipMalloc3D) X(hipMallocArray) X(hipMallocAsync) X(hipMallocFromPoolAsync)  \
  X(hipExtMallocWithFlags) X(hipHostMalloc) X(hipHostAlloc) X(hipHostRegister) X(hipHostUnregister)                                \
  X(hipFree) X(hipFreeArray) X(hipFreeAsync) X(hipFreeHost) X(hipHostFree) X(hipMemPrefetchAsync)                                  \
  X(hipMemcpy) X(hipMemcpyAsync) X(hipMemcpyWithStream) X(hipMemcpyPeer) X(hipMemcpyPeerAsync)                                     \
  X(hipMemcpyHtoD) X(hipMemcpyHtoDAsync) X(hipMemcpyDtoH) X(hipMemcpyDtoHAsync) X(hipMemcpyDtoD) X(hipMemcpyDtoDAsync)             \
  X(hipMemcpy2D) X(hipMemcpy2DAsync) X(hipMemcpy3D) X(hipMemcpy3DAsync) X(hipMemcpy2DToArray) X(hipMemcpy2DFromArray)              \
  X(hipMemcpyToSymbol) X(hipMemcpyToSymbolAsync) X(hipMemcpyFromSymbol) X(hipMemcpyFromSymbolAsync)                                \
  X(hipMemset) X(hipMemsetAsync) X(hipMemsetD8) X(hipMemsetD8Async) X(hipMemsetD16) X(hipMemsetD16Async) X(hipMemsetD32)           \
  X(hipMemsetD32Async) X(hipMemset2D) X(hipMemset2DAsync) X(hipMemset3D) X(hipMemset3DAsync)                                       \
  X(hipStreamCreate) X(hipStreamCreateWithFlags) X(hipStreamCreateWithPriority) X(hipStreamDestroy) X(hipStreamAddCallback)        \
  X(hipStreamSynchronize) X(hipStreamWaitEvent) X(hipStreamBeginCapture) X(hipStreamEndCapture) X(hipDeviceSynchronize)            \
  X(hipEventCreate) X(hipEventCreateWithFlags) X(hipEventDestroy) X(hipEventRecord) X(hipEventSynchronize)                         \
  X(hipGraphInstantiate) X(hipGraphInstantiateWithFlags) X(hipGraphLaunch) X(hipGraphExecUpdate) X(hipGraphExecDestroy)

#define PARAMETERS word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m, word n, word o, word p
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p

static void tell_name(word kind, const char *name, word data) { tell(kind, (word)name, name ? length(name) : 0, data); }

// The exported names are weak, since other files stand before some of these functions. They come here through find_hip.
#define TRACED(name)                                                  \
  static int traced_##name(PARAMETERS) {                              \
    tell_name(CALLING, #name, 0);                                     \
    before_hip(#name, a);                                             \
    int status = ((int (*)(PARAMETERS))find_elsewhere(#name))(ARGUMENTS); \
    if (status == 0) after_hip(#name, a, b, c, d);                    \
    tell(RETURNED, 0, 0, status);                                     \
    return status;                                                    \
  }                                                                   \
  EXPORTED int name(PARAMETERS) __attribute__((weak, alias("traced_" #name)));
CALLS(TRACED)

#define ROCTX(name) ((__typeof__(&name))find_elsewhere(#name))

EXPORTED int roctxRangePushA(const char *text) {
  tell_name(PUSHED, text, 0);
  return ROCTX(roctxRangePushA)(text);
}

EXPORTED int roctxRangePop(void) {
  tell(POPPED, 0, 0, 0);
  return ROCTX(roctxRangePop)();
}

EXPORTED void roctxMarkA(const char *text) {
  tell_name(MARKED, text, 0);
  ROCTX(roctxMarkA)(text);
}

EXPORTED word roctxRangeStartA(const char *text) {
  word id = ROCTX(roctxRangeStartA)(text);
  tell_name(RANGE_STARTED, text, id);
  return id;
}

EXPORTED void roctxRangeStop(word id) {
  tell(RANGE_STOPPED, 0, 0, id);
  ROCTX(roctxRangeStop)(id);
}

EXPORTED int hipGetProcAddress(const char *name, void **function, word version, word flags, word result);

static void *find_traced(const char *name) {
#define IF_HIP(function) if (equals(name, #function)) return traced_##function;
#define IF_OTHER(function) if (equals(name, #function)) return function;
  CALLS(IF_HIP)
  IF_OTHER(hipGetProcAddress) IF_OTHER(roctxRangePushA) IF_OTHER(roctxRangePop) IF_OTHER(roctxMarkA) IF_OTHER(roctxRangeStartA) IF_OTHER(roctxRangeStop)
  return 0;
}

void *find_hip(const char *name) { return find_traced(name) ?: find_elsewhere(name); }

// Triton and Python's ctypes look functions up in one of these two ways.

int hipGetProcAddress(const char *name, void **function, word version, word flags, word result) {
  int status = ((__typeof__(&hipGetProcAddress))find_elsewhere("hipGetProcAddress"))(name, function, version, flags, result);
  if (status == 0 && *function == find_elsewhere(name)) *function = find_hip(name);
  return status;
}

EXPORTED void *dlsym(void *library, const char *name) {
  _Bool is_handle = library != 0 && library != (void *)-1; // and not RTLD_DEFAULT or RTLD_NEXT
  if (is_handle && find_traced(name)) return NEXT(dlsym)(library, name) ? find_traced(name) : 0;
  __attribute__((musttail)) return NEXT(dlsym)(library, name); // it goes by its caller
}
