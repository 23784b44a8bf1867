// What the server has to know about a process that uses a GPU, and what ROCm has to be told in it.
#include "preload.h"

IMPORTED int on_exit(void (*)(int status, void *), void *);

// The path exists, and no other library of the program is likely to have it.
char *library_path(char *to, const char *end, const char *library, long *fd) {
  if (!is_servers_file(*fd)) *fd = ask((struct question){OPEN, AT_FDCWD, (word)library, O_CLOEXEC});
  if (*fd < 0) return 0;
  char digits[12], *number = digits + sizeof digits, process[12] = {0};
  *--number = 0;
  for (long rest = *fd; !*number || rest > 0; rest /= 10) *--number = '0' + rest % 10;
  SYSTEM_CALL(SYS_READLINKAT, AT_FDCWD, "/proc/self", process, sizeof process - 1); // "self" would mislead a debugger
  append(append(append(append(to, end, "/proc/"), end, process), end, "/fd/././"), end, number);
  return to;
}

static char *with_tool(const char *others) {
  static char list[PATH_MAX];
  static long fd = -1;
  char *to = list, *end = list + sizeof list;
  if (others && *others) to = append(append(to, end, others), end, " ");
  return library_path(to, end, "/sys/devices/pumice/libpumice-tool.so", &fd) ? list : (char *)others;
}

// Only a machine of several nodes has the plugin.
static char *network_plugin(void) {
  static char path[48];
  static long fd = -1;
  return library_path(path, path + sizeof path, "/sys/devices/pumice/libpumice-network.so", &fd);
}

static _Bool names_tool(const char *list) {
  while (list && *list)
    if (starts_with(list++, "libpumice-tool")) return 1;
  return 0;
}

// These settings are not in the environment, so the job sees its own, and cannot lose them. See serve.withSettings.
EXPORTED char *getenv(const char *name) {
  char *value = NEXT(getenv)(name);
  if (starts_with(name, "NCCL_")) {
    // A job's script may choose the network of its cluster, which does not exist here.
    if (equals(name, "NCCL_NET_PLUGIN") || (!value && equals(name, "NCCL_PROFILER_PLUGIN"))) return network_plugin() ?: value;
    if (value && equals(name, "NCCL_NET") && network_plugin()) return "pumice";
  }
  if (!starts_with(name, "HSA_")) return value;
  if (equals(name, "HSA_TOOLS_LIB") && !names_tool(value)) return with_tool(value);
  if (equals(name, "HSA_TOOLS_ROCPROFILER_V1_TOOLS")) return "1";
  if (!value && (equals(name, "HSA_USERPTR_FOR_PAGED_MEM") || equals(name, "HSA_ENABLE_IPC_MODE_LEGACY"))) return "0";
  return value;
}

// Before Linux 6.15 only a parent can learn a process's status, so a user of the GPU tells the server.
static _Atomic _Bool is_watched;

static void tell_status(int status, void *unused) {
  if (is_watched) ask((struct question){EXIT, .mode = status & 0xff});
}

void watch_exit(void) {
  if (!is_watched) on_exit(tell_status, 0);
  is_watched = 1;
}

#define EXITS(name)                    \
  EXPORTED void name(int status) {     \
    tell_status(status, 0);            \
    NEXT(name)(status);                \
    __builtin_unreachable();           \
  }
EXITS(_exit)
EXITS(_Exit)
EXITS(quick_exit)

// A kernel that was built for another GPU never reaches the driver. HIP then crashes, or gives an error at which few programs
// look. So the server is told of the first launch from each file, before and after, and of each that fails.
static _Bool is_first_launch(word in_file) {
  static _Atomic word told[64];
  word region = in_file >> 20;
  _Bool is_first = told[region % 64] != region;
  told[region % 64] = region;
  return is_first;
}

#define LAUNCHES(name, in_file)                                                                                      \
  EXPORTED int name(word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l) { \
    _Bool is_first = is_first_launch((word)(in_file));                                                               \
    if (is_first) ask((struct question){LAUNCHING, .buffer = (word)(in_file)});                                      \
    int status = ((__typeof__(&name))find_hip(#name))(a, b, c, d, e, f, g, h, i, j, k, l);                     \
    if (is_first || status != 0) ask((struct question){LAUNCHED, .mode = status, .buffer = (word)(in_file)});        \
    return status;                                                                                                   \
  }
LAUNCHES(hipLaunchKernel, a)
LAUNCHES(hipLaunchKernel_spt, a)
LAUNCHES(hipLaunchCooperativeKernel, a)
LAUNCHES(hipExtLaunchKernel, a)
LAUNCHES(__tgt_target_kernel, __builtin_return_address(0))
