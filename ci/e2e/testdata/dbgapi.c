// A small debugger on AMD's library, which starts debuggee.hip and prints what the library says of it.
#define _GNU_SOURCE
#include <amd-dbgapi/amd-dbgapi.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define DO(call)                                                                  \
  do {                                                                            \
    amd_dbgapi_status_t status = amd_dbgapi_##call;                               \
    if (status != AMD_DBGAPI_STATUS_SUCCESS) {                                    \
      fprintf(stderr, "line %d: %s gives %d\n", __LINE__, #call, (int)status);    \
      exit(1);                                                                    \
    }                                                                             \
  } while (0)

#define OF_WAVE(wave, what, into) DO(wave_get_info(wave, AMD_DBGAPI_WAVE_INFO_##what, sizeof into, &into))

static pid_t child;
static int memory;
static amd_dbgapi_process_id_t process;

static amd_dbgapi_status_t describe(amd_dbgapi_client_process_id_t, amd_dbgapi_client_process_info_t query, size_t, void *value) {
  if (query != AMD_DBGAPI_CLIENT_PROCESS_INFO_OS_PID)
    return AMD_DBGAPI_STATUS_ERROR_NOT_AVAILABLE;
  *(pid_t *)value = child;
  return AMD_DBGAPI_STATUS_SUCCESS;
}

// The library wants a breakpoint in the runtime, to follow code objects. This debugger needs none.
static amd_dbgapi_status_t insert(amd_dbgapi_client_process_id_t, uint64_t, amd_dbgapi_breakpoint_id_t) { return AMD_DBGAPI_STATUS_SUCCESS; }
static amd_dbgapi_status_t erase(amd_dbgapi_client_process_id_t, amd_dbgapi_breakpoint_id_t) { return AMD_DBGAPI_STATUS_SUCCESS; }

static amd_dbgapi_status_t transfer(amd_dbgapi_client_process_id_t, uint64_t address, uint64_t *size, void *into, const void *from) {
  ssize_t moved = into ? pread(memory, into, *size, address) : pwrite(memory, from, *size, address);
  *size = moved;
  return moved > 0 ? AMD_DBGAPI_STATUS_SUCCESS : AMD_DBGAPI_STATUS_ERROR_MEMORY_ACCESS;
}

static void say(amd_dbgapi_log_level_t, const char *message) { fprintf(stderr, "amd-dbgapi: %s\n", message); }

// next_stop gives no wave once the program has ended.
static amd_dbgapi_wave_id_t next_stop(void) {
  struct pollfd notifier = {.events = POLLIN};
  DO(process_get_info(process, AMD_DBGAPI_PROCESS_INFO_NOTIFIER, sizeof notifier.fd, &notifier.fd));
  for (;;) {
    amd_dbgapi_event_id_t event;
    amd_dbgapi_event_kind_t kind;
    amd_dbgapi_wave_id_t wave = AMD_DBGAPI_WAVE_NONE;
    DO(process_next_pending_event(process, &event, &kind));
    if (kind == AMD_DBGAPI_EVENT_KIND_WAVE_STOP)
      DO(event_get_info(event, AMD_DBGAPI_EVENT_INFO_WAVE, sizeof wave, &wave));
    if (kind != AMD_DBGAPI_EVENT_KIND_NONE) {
      DO(event_processed(event));
      if (wave.handle)
        return wave;
      continue;
    }
    int ending;
    char marks[64];
    if (poll(&notifier, 1, 20) > 0 && read(notifier.fd, marks, sizeof marks) > 0 || waitpid(child, &ending, WNOHANG) == 0)
      continue;
    if (WIFSTOPPED(ending)) {
      ptrace(PTRACE_CONT, child, 0, WSTOPSIG(ending));
      continue;
    }
    printf("ended with %s\n", WIFEXITED(ending) ? WEXITSTATUS(ending) ? "failure" : "success" : sigabbrev_np(WTERMSIG(ending)));
    return wave;
  }
}

static amd_dbgapi_register_id_t find_register(amd_dbgapi_wave_id_t wave, const char *wanted) {
  size_t count;
  amd_dbgapi_register_id_t *all;
  DO(wave_register_list(wave, &count, &all));
  for (size_t i = 0; i < count; i++) {
    char *name;
    DO(register_get_info(all[i], AMD_DBGAPI_REGISTER_INFO_NAME, sizeof name, &name));
    if (!strcmp(name, wanted))
      return all[i];
  }
  abort();
}

static uint32_t read_register(amd_dbgapi_wave_id_t wave, const char *name, int lane) {
  uint32_t value;
  DO(read_register(wave, find_register(wave, name), 4 * lane, 4, &value));
  return value;
}

// read_word takes the address space as DWARF numbers it.
static uint32_t read_word(amd_dbgapi_wave_id_t wave, int lane, int dwarf_space, uint64_t address) {
  amd_dbgapi_architecture_id_t architecture;
  amd_dbgapi_address_space_id_t space;
  uint32_t value;
  uint64_t size = sizeof value;
  OF_WAVE(wave, ARCHITECTURE, architecture);
  DO(dwarf_address_space_to_address_space(architecture, dwarf_space, &space));
  DO(read_memory(process, wave, lane, space, address, &size, &value));
  return value;
}

static uint64_t print_stop(amd_dbgapi_wave_id_t wave) {
  amd_dbgapi_wave_stop_reasons_t reason;
  uint32_t group[3];
  uint64_t pc;
  OF_WAVE(wave, STOP_REASON, reason);
  OF_WAVE(wave, WORKGROUP_COORD, group);
  OF_WAVE(wave, PC, pc);
  printf("stopped for%s%s%s%s%s in workgroup %u\n", reason & AMD_DBGAPI_WAVE_STOP_REASON_DEBUG_TRAP ? " a debug trap" : "",
         reason & AMD_DBGAPI_WAVE_STOP_REASON_SINGLE_STEP ? " a step" : "", reason & AMD_DBGAPI_WAVE_STOP_REASON_BREAKPOINT ? " a breakpoint" : "",
         reason & AMD_DBGAPI_WAVE_STOP_REASON_WATCHPOINT ? " a watchpoint" : "",
         reason & AMD_DBGAPI_WAVE_STOP_REASON_MEMORY_VIOLATION ? " a memory fault" : "", group[0]);
  return pc;
}

static void resume(amd_dbgapi_wave_id_t wave, amd_dbgapi_resume_mode_t mode) { DO(wave_resume(wave, mode, AMD_DBGAPI_EXCEPTION_NONE)); }

// stop_in_upper_half waits for all the waves that have work-items 64 to 127, and gives the one that starts with 64.
static amd_dbgapi_wave_id_t stop_in_upper_half(amd_dbgapi_wave_id_t *other) {
  amd_dbgapi_wave_id_t wave = next_stop();
  size_t lanes;
  OF_WAVE(wave, LANE_COUNT, lanes);
  *other = lanes == 32 ? next_stop() : AMD_DBGAPI_WAVE_NONE;
  if (other->handle && read_register(wave, "v20", 0) != 320) {
    amd_dbgapi_wave_id_t first = *other;
    *other = wave;
    return first;
  }
  return wave;
}

static void print_state(amd_dbgapi_wave_id_t wave) {
  size_t count, lanes, own = 0;
  amd_dbgapi_wave_id_t *waves;
  OF_WAVE(wave, LANE_COUNT, lanes);
  DO(process_wave_list(process, &count, &waves, NULL));
  for (size_t i = 0; i < count; i++) {
    uint32_t group[3];
    OF_WAVE(waves[i], WORKGROUP_COORD, group);
    own += group[0] == 2;
  }
  printf("its workgroup has %zu lanes\n", own * lanes);
  printf("s40 is %#x, lane 5 of v20 is %u\n", read_register(wave, "s40", 0), read_register(wave, "v20", 5));
  printf("tile[7] is %u\n", read_word(wave, 0, 3, 4 * 7));
  int at = 0;
  while (read_word(wave, 5, 5, at) != 325 && at < 64)
    at += 4;
  printf("own[3] of lane 5 is %u\n", read_word(wave, 5, 5, at + 4 * 3));
}

// kernel_argument reads one of the dispatch's pointers.
static uint64_t kernel_argument(amd_dbgapi_wave_id_t wave, int index) {
  amd_dbgapi_dispatch_id_t dispatch;
  uint64_t arguments, pointer, size = sizeof pointer;
  OF_WAVE(wave, DISPATCH, dispatch);
  DO(dispatch_get_info(dispatch, AMD_DBGAPI_DISPATCH_INFO_KERNEL_ARGUMENT_SEGMENT_ADDRESS, sizeof arguments, &arguments));
  transfer(NULL, arguments + 8 * index, &size, &pointer, NULL);
  return pointer;
}

// pass_breakpoint plants one on the wave's next instruction, runs into it, and executes the original elsewhere.
static void pass_breakpoint(amd_dbgapi_wave_id_t wave, uint64_t pc) {
  amd_dbgapi_architecture_id_t architecture;
  amd_dbgapi_displaced_stepping_id_t displaced;
  uint32_t original, *breakpoint;
  uint64_t size = sizeof original;
  OF_WAVE(wave, ARCHITECTURE, architecture);
  DO(architecture_get_info(architecture, AMD_DBGAPI_ARCHITECTURE_INFO_BREAKPOINT_INSTRUCTION, sizeof breakpoint, &breakpoint));
  DO(read_memory(process, wave, AMD_DBGAPI_LANE_NONE, AMD_DBGAPI_ADDRESS_SPACE_GLOBAL, pc, &size, &original));
  DO(write_memory(process, wave, AMD_DBGAPI_LANE_NONE, AMD_DBGAPI_ADDRESS_SPACE_GLOBAL, pc, &size, breakpoint));
  resume(wave, AMD_DBGAPI_RESUME_MODE_NORMAL);
  print_stop(next_stop());
  DO(write_register(wave, find_register(wave, "pc"), 0, sizeof pc, &pc));
  DO(displaced_stepping_start(wave, &original, &displaced));
  resume(wave, AMD_DBGAPI_RESUME_MODE_SINGLE_STEP);
  print_stop(next_stop());
  DO(displaced_stepping_complete(wave, displaced));
  DO(write_memory(process, wave, AMD_DBGAPI_LANE_NONE, AMD_DBGAPI_ADDRESS_SPACE_GLOBAL, pc, &size, &original));
}

static void follow_trap(void) {
  amd_dbgapi_wave_id_t other, wave = stop_in_upper_half(&other);
  uint64_t before = print_stop(wave);
  print_state(wave);

  resume(wave, AMD_DBGAPI_RESUME_MODE_SINGLE_STEP);
  uint64_t pc = print_stop(next_stop());
  printf("%" PRIu64 " bytes on, s40 is %#x\n", pc - before, read_register(wave, "s40", 0));
  pass_breakpoint(wave, pc);
  printf("s40 is %#x\n", read_register(wave, "s40", 0));

  amd_dbgapi_watchpoint_id_t watchpoint;
  DO(set_watchpoint(process, kernel_argument(wave, 1) + 4 * 256, 4, AMD_DBGAPI_WATCHPOINT_KIND_STORE_AND_RMW, &watchpoint));
  resume(wave, AMD_DBGAPI_RESUME_MODE_NORMAL);
  if (other.handle)
    resume(other, AMD_DBGAPI_RESUME_MODE_NORMAL);
  wave = next_stop();
  print_stop(wave);
  DO(remove_watchpoint(watchpoint));
  resume(wave, AMD_DBGAPI_RESUME_MODE_NORMAL);
  next_stop();
}

static void follow_fault(void) {
  amd_dbgapi_wave_id_t wave = next_stop();
  amd_dbgapi_wave_stop_reasons_t reason;
  OF_WAVE(wave, STOP_REASON, reason);
  printf("%s\n", reason == AMD_DBGAPI_WAVE_STOP_REASON_MEMORY_VIOLATION ? "a memory fault" : "another stop");
  // The program ends once it hears of the fault, so the library must first have seen all the waves that will stop.
  size_t lanes;
  OF_WAVE(wave, LANE_COUNT, lanes);
  for (size_t seen = lanes; seen < 384; seen += lanes)
    next_stop();
  DO(wave_resume(wave, AMD_DBGAPI_RESUME_MODE_NORMAL, AMD_DBGAPI_EXCEPTION_WAVE_MEMORY_VIOLATION));
  while (next_stop().handle) {
  }
}

int main(int, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  child = fork();
  if (child == 0) {
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    execv(argv[1], argv + 1);
    _exit(127);
  }
  char *path;
  if (waitpid(child, NULL, 0) != child || asprintf(&path, "/proc/%d/mem", child) < 0)
    return 1;
  memory = open(path, O_RDWR);
  amd_dbgapi_callbacks_t callbacks = {malloc, free, describe, insert, erase, transfer, say};
  amd_dbgapi_set_log_level(AMD_DBGAPI_LOG_LEVEL_WARNING);
  DO(initialize(&callbacks));
  DO(process_attach((amd_dbgapi_client_process_id_t)&child, &process));
  ptrace(PTRACE_CONT, child, 0, 0);
  if (!strcmp(argv[2], "trap"))
    follow_trap();
  else
    follow_fault();
  DO(process_detach(process));
  DO(finalize());
}
