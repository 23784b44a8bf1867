// Buggy kernels, each with a corrected twin. A comment "bug: NAME CHECKER" marks the line that the report must name;
// further words limit it to some targets. Every kernel runs as 4 workgroups of 256, with n = 1000: a holds n
// ascending numbers, b holds n zeros, and u is n ints that nothing has written.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))

#define CASE(name)                                                                                      \
  template <bool Bug> static __device__ void name(int *a, int *b, int *u, int n, int t, int g, int i); \
  KERNEL(bug_##name, name<true>) KERNEL(ok_##name, name<false>)                                         \
  template <bool Bug> static __device__ void name(int *a, int *b, int *u, int n, int t, int g, int i)
#define KERNEL(kernel, body)                                                          \
  extern "C" __global__ void kernel(int *a, int *b, int *u, int n) {                  \
    int t = __builtin_amdgcn_workitem_id_x(), g = __builtin_amdgcn_workgroup_id_x(); \
    body(a, b, u, n, t, g, g * 256 + t);                                              \
  }

#define AGENT __MEMORY_SCOPE_DEVICE
#define GROUP __MEMORY_SCOPE_WRKGRP
#define fence(order, scope) __builtin_amdgcn_fence(__ATOMIC_##order, scope)
#define load(p, scope) __scoped_atomic_load_n(p, __ATOMIC_RELAXED, scope)
#define store(p, v, scope) __scoped_atomic_store_n(p, v, __ATOMIC_RELAXED, scope)
#define add(p, v) __scoped_atomic_fetch_add(p, v, __ATOMIC_RELAXED, AGENT)
#define pause() __builtin_amdgcn_s_sleep(1)
#define keep() asm volatile("" ::: "memory")

static __device__ void sync() {
  fence(RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  fence(ACQUIRE, "workgroup");
}

static __device__ int opaque(int x) {
  asm volatile("" : "+v"(x));
  return x;
}

// ---- mem

CASE(write_past_end) {
  if (i < n + Bug) b[i] = i; // bug: write_past_end mem
}
CASE(read_past_end) {
  if (i < n - !Bug) b[i] = a[i + 1]; // bug: read_past_end mem
}
CASE(read_before_start) {
  if (i >= !Bug && i < n) b[i] = a[i - 1]; // bug: read_before_start mem
}
CASE(one_byte_too_many) {
  if (i < n) ((char *)b)[4 * i + 3 + Bug] = 1; // bug: one_byte_too_many mem
}
CASE(wide_load_straddles_end) {
  typedef int four __attribute__((ext_vector_type(4), aligned(4)));
  if (i < n - 3 + Bug) {
    four v = *(four *)(a + i); // bug: wide_load_straddles_end mem
    b[i] = v.x ^ v.y ^ v.z ^ v.w;
  }
}
CASE(histogram_bin_too_high) {
  if (i < n) add(&b[a[i] + Bug], 1); // bug: histogram_bin_too_high mem
}
CASE(wrong_pitch) {
  if (i < n) b[i / 10 * (Bug ? 100 : 10) + i % 10] = 1; // bug: wrong_pitch mem
}
CASE(null_pointer) {
  if (i == 5) *(Bug ? (int *)(long)opaque(0) : b) = 1; // bug: null_pointer mem
}
CASE(lds_overrun) {
  __shared__ int s[256];
  s[opaque(t + Bug)] = t; // bug: lds_overrun mem
  sync();
  if (t == 0) b[g] = s[opaque(7)];
}
CASE(lds_overrun_within_granule) {
  __shared__ int s[100];
  if (t < 100 + Bug) s[opaque(t)] = t; // bug: lds_overrun_within_granule mem
  sync();
  if (t == 0) b[g] = s[opaque(7)];
}
CASE(stack_overrun) {
  volatile int local[8];
  for (int k = 0; k < 8; k++) local[k] = k;
  if (i < n) b[i] = local[opaque(t % (Bug ? 40 : 8))]; // bug: stack_overrun mem
}
static __device__ const int table[4] = {3, 1, 4, 1};
CASE(store_to_constant) {
  const int *p = table;
  asm volatile("" : "+v"(p));
  if (i == 0) *(Bug ? (int *)p : b) = p[1]; // bug: store_to_constant mem
}

__device__ int counts[200], next_counts[200];
CASE(variable_overrun) {
  if (g == 0 && t < 200 + Bug) counts[t] = t; // bug: variable_overrun mem
  if (i == 0) next_counts[100] = 1;
}

// ---- race

CASE(lanes_share_a_bin) {
  if (i < 32 && !b[100]) b[100] = 1; // which loses nothing
  if (i < 32) b[a[i] / (Bug ? 2 : 1)]++; // bug: lanes_share_a_bin race
}
CASE(lanes_count_in_lds) {
  __shared__ int count;
  if (t == 0) count = 0;
  sync();
  if (t < 32) Bug ? ++count : add(&count, 1); // bug: lanes_count_in_lds race
  sync();
  if (t == 0) b[g] = count;
}

CASE(missing_sync) {
  __shared__ int s[256];
  s[t] = t;
  Bug ? ({ keep(); }) : sync();
  if (i < n) b[i] = s[255 - t]; // bug: missing_sync race
}
CASE(missing_second_sync) {
  __shared__ int s[256];
  int sum = 0;
  for (int tile = 0; tile < n / 250; tile++) {
    s[t] = tile + t; // bug: missing_second_sync race
    sync();
    sum += s[(t + 64) % 256];
    Bug ? ({ keep(); }) : sync();
  }
  if (i < n) b[i] = sum;
}
CASE(reduction_assumes_wider_wave) {
  __shared__ int s[256];
  s[t] = t;
  sync();
  for (int k = 128; k > 0; k /= 2) {
    if (t < k) s[t] += s[t + k]; // bug: reduction_assumes_wider_wave race
    Bug && k <= 128 ? ({ keep(); }) : sync();
  }
  if (t == 0) b[g] = s[0];
}
CASE(histogram_not_cleared_in_time) {
  __shared__ int s[256];
  s[t] = 0; // bug: histogram_not_cleared_in_time race
  Bug ? ({ keep(); }) : sync();
  add(&s[(t * 7) % 256], 1);
  sync();
  if (i < n) b[i] = s[t];
}
CASE(update_not_atomic) {
  if (t == 0) Bug ? b[opaque(0)] += g + 1 : add(b, g + 1); // bug: update_not_atomic race
}
CASE(overlapping_outputs) {
  if (t < 200) b[g * (Bug ? 199 : 200) + t] = i + 1; // bug: overlapping_outputs race
}
CASE(stencil_in_place) {
  if (i > 0 && i < n - 1) (Bug ? a : b)[i] = a[i - 1] + a[i + 1]; // bug: stencil_in_place race
}
CASE(barrier_is_not_for_the_grid) {
  if (t < 250) a[g * 250 + t] = t;
  sync();
  if (t < 250) b[g * 250 + t] = a[(Bug ? 3 - g : g) * 250 + 249 - t]; // bug: barrier_is_not_for_the_grid race
}
CASE(flag_without_release) {
  if (i == 0) {
    a[0] = 42; // bug: flag_without_release race
    if (!Bug) fence(RELEASE, "agent");
    keep();
    store(b, 1, AGENT);
  } else if (i == 256) {
    while (!load(b, AGENT)) pause();
    fence(ACQUIRE, "agent");
    b[1] = a[0];
  }
}
CASE(flag_without_acquire) {
  if (i == 0) {
    a[0] = 42;
    fence(RELEASE, "agent");
    store(b, 1, AGENT);
  } else if (i == 256) {
    while (!load(b, AGENT)) pause();
    if (!Bug) fence(ACQUIRE, "agent");
    b[1] = a[opaque(0)]; // bug: flag_without_acquire race
  }
}
CASE(acquire_too_narrow) {
  if (i == 0) {
    a[0] = 42;
    fence(RELEASE, "agent");
    store(b, 1, AGENT);
  } else if (i == 256) {
    while (!load(b, AGENT)) pause();
    Bug ? fence(ACQUIRE, "workgroup") : fence(ACQUIRE, "agent");
    b[1] = a[opaque(0)]; // bug: acquire_too_narrow race
  }
}
CASE(release_too_narrow) {
  if (i == 0) {
    a[0] = 42; // bug: release_too_narrow race gfx90a gfx942
    Bug ? fence(RELEASE, "workgroup") : fence(RELEASE, "agent");
    store(b, 1, AGENT);
  } else if (i == 256) {
    while (!load(b, AGENT)) pause();
    fence(ACQUIRE, "agent");
    b[1] = a[0];
  }
}
CASE(atomic_too_narrow) {
  if (t == 0) __scoped_atomic_fetch_add(b, 1, __ATOMIC_RELAXED, Bug ? GROUP : AGENT); // bug: atomic_too_narrow race gfx1201
}
CASE(look_back) {
  __shared__ int before;
  if (t == 0) {
    before = 0;
    if (g > 0) {
      while (!load(&b[g - 1], AGENT)) pause();
      if (!Bug) fence(ACQUIRE, "agent");
      before = a[opaque(g - 1)]; // bug: look_back race
    }
    a[g] = before + 256;
    fence(RELEASE, "agent");
    store(&b[g], 1, AGENT);
  }
  sync();
  if (i < n) u[i] = before + t;
}
CASE(last_block_sums) {
  __shared__ int last;
  if (t < 250) a[g * 250 + t] = i;
  sync();
  if (t == 0) {
    fence(RELEASE, "agent");
    last = add(b, 1) == 3;
    if (!Bug) fence(ACQUIRE, "agent");
  }
  sync();
  if (last && t < 250) u[t] = a[t] + a[250 + t] + a[500 + t] + a[750 + t]; // bug: last_block_sums race
}
CASE(lock_without_acquire) {
  if (t == 0) {
    while (__scoped_atomic_exchange_n(b, 1, __ATOMIC_RELAXED, AGENT)) pause();
    if (!Bug) fence(ACQUIRE, "agent");
    a[opaque(0)] += g; // bug: lock_without_acquire race
    fence(RELEASE, "agent");
    store(b, 0, AGENT);
  }
}
CASE(lds_flag_set_too_early) {
  __shared__ int flag, data;
  if (t == 0) flag = 0;
  sync();
  if (t == 255) {
    if (!Bug) data = g + 1;
    __scoped_atomic_store_n(&flag, 1, __ATOMIC_RELEASE, GROUP);
    while (load(&flag, GROUP) != 2 && Bug) pause();
    if (Bug) data = g + 1; // bug: lds_flag_set_too_early race
  } else if (t == 0) {
    while (!__scoped_atomic_load_n(&flag, __ATOMIC_ACQUIRE, GROUP)) pause();
    if (Bug) store(&flag, 2, GROUP), pause(), pause();
    keep();
    b[g] = data;
  }
}
CASE(maximum_by_compare_swap) {
  float *p = (float *)b, mine = i;
  if (t % 64 == 0 && Bug && mine > *p) *p = mine; // bug: maximum_by_compare_swap race
  if (t % 64 == 0 && !Bug) {
    int seen = b[0];
    while (!__scoped_atomic_compare_exchange_n(b, &seen, seen > i ? seen : i, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED, AGENT)) {}
  }
}
CASE(everyone_sets_a_flag) {
  if (t % 64 == 0) b[0] = Bug ? i + 1 : 1; // bug: everyone_sets_a_flag race
}

// ---- uninit

CASE(sum_into_unwritten) {
  if (i < n) (Bug ? u : b)[i] += a[i]; // bug: sum_into_unwritten uninit
}
CASE(branch_on_unwritten) {
  if (i < n && (Bug ? u : a)[i] > 5) add(b, 1); // bug: branch_on_unwritten uninit
}
CASE(index_from_unwritten) {
  if (i < n) b[i] = a[(Bug ? u : a)[i] & 255]; // bug: index_from_unwritten uninit
}
CASE(counter_never_cleared) {
  if (t == 0) add(Bug ? u : b, 1); // bug: counter_never_cleared uninit
}
CASE(zero_times_unwritten) {
  float beta = opaque(0);
  if (i < n) ((float *)b)[i] = beta * ((float *)(Bug ? u : a))[i] + 1; // bug: zero_times_unwritten uninit
}
CASE(lds_partly_written) {
  __shared__ int s[256];
  if (t < 250 || !Bug) s[t] = t;
  sync();
  if (t < 128) b[g * 128 + t] = s[t] + s[t + 128]; // bug: lds_partly_written uninit
}
CASE(stack_partly_written) {
  volatile int local[8];
  for (int k = 0; k < 8 - Bug; k++) local[k] = k;
  if (i < n) b[i] = 3 * local[opaque(t % 8)]; // bug: stack_partly_written uninit
}
CASE(register_never_set) {
  int x;
  if (Bug) asm volatile("" : "={v40}"(x));
  else x = opaque(1);
  if (i < n) b[i] = x * n; // bug: register_never_set uninit
}
CASE(padding_is_copied) {
  struct Padded { char c; int x; } *from = (Padded *)u, *to = (Padded *)b;
  if (i < n / 2) {
    from[i].c = 1, from[i].x = i;
    keep();
    to[i] = from[i];
    keep();
    a[i] = (Bug ? b[2 * i] : to[i].c) + n; // bug: padding_is_copied uninit
  }
}
CASE(idle_lanes_are_masked) {
  __shared__ int s[256];
  if (t < 200) s[t] = t;
  sync();
  int v = opaque(s[t]) * 3;
  if (i < n) b[i] = t < 200 + Bug ? v : 0; // bug: idle_lanes_are_masked uninit
}

static __device__ int shuffle(int value, int lane) { return __builtin_amdgcn_ds_bpermute(4 * lane, value); }
CASE(least_of_idle_lanes) {
  if (i >= (Bug ? 21 : 32)) return;
  int least = i < 21 ? 100 + i : 1 << 30;
  for (int d = 16; d; d /= 2) least = __builtin_elementwise_min(least, shuffle(least, t ^ d)); // bug: least_of_idle_lanes uninit
  if (i == 0) b[0] = least;
}
CASE(neighbour_is_idle) {
  if (i >= 21) return;
  int next = shuffle(a[i], t + 1); // bug: neighbour_is_idle uninit
  b[i] = Bug || i < 20 ? next : -1;
}
CASE(swizzle_of_idle_lane) {
  const int swap_neighbours = 0x041f;
  if (i < 22 - Bug) b[i] = __builtin_amdgcn_ds_swizzle(a[i], swap_neighbours); // bug: swizzle_of_idle_lane uninit
}

// ---- wait and hazard

template <bool Bare> static __device__ void meet() {
  keep();
  Bare ? __builtin_amdgcn_s_barrier() : sync();
  keep();
}
CASE(lds_write_in_flight) {
  __shared__ int s[256];
  s[t] = t; // bug: lds_write_in_flight wait
  meet<Bug>();
  if (i < n) b[i] = s[255 - t];
}
CASE(lds_read_in_flight) {
  __shared__ int s[256];
  s[t] = t;
  sync();
  int x = s[255 - t]; // bug: lds_read_in_flight wait
  meet<Bug>();
  s[t] = n;
  sync();
  if (i < n) b[i] = x + s[t ^ 64];
}
CASE(global_store_in_flight) {
  if (g > 0) return;
  u[t] = t; // bug: global_store_in_flight wait gfx1030 gfx1100 gfx1201
  meet<Bug>();
  b[t] = u[255 - t];
}
CASE(load_into_lds_in_flight) {
#ifdef __gfx9_4_generic__
  __shared__ int s[64];
  if (i >= 64) return;
  int x, at = (int)(long)(__attribute__((address_space(3))) int *)s;
  asm volatile("s_mov_b32 m0, %1\ns_nop 1\nglobal_load_lds_dword %0, off" ::"v"(a + t), "s"(at) : "memory");
  asm volatile("s_waitcnt vmcnt(%2)\nds_read_b32 %0, %1\ns_waitcnt lgkmcnt(0)" : "=v"(x) : "v"(at + 4 * t), "n"(Bug ? 1 : 0) : "memory"); // bug: load_into_lds_in_flight wait gfx942
  b[t] = x;
#endif
}

#if defined(__GFX9__) || defined(__GFX10__)
#define LOAD "global_load_dword"
#define DS_LOAD "ds_read_b32"
#define S_LOAD "s_load_dword"
#else
#define LOAD "global_load_b32"
#define DS_LOAD "ds_load_b32"
#define S_LOAD "s_load_b32"
#endif
#ifdef __GFX12__
#define WAIT_VM "s_wait_loadcnt %[n]"
#define WAIT_DS "s_wait_dscnt %[n]"
#define WAIT_KM "s_wait_kmcnt %[n]"
#else
#define WAIT_VM "s_waitcnt vmcnt(%[n])"
#define WAIT_DS "s_waitcnt lgkmcnt(%[n])"
#define WAIT_KM WAIT_DS
#endif

CASE(load_not_waited_for) {
  int x;
  asm volatile(LOAD " %0, %1, off" : "=v"(x) : "v"(a + t));
  if (!Bug) asm volatile(WAIT_VM ::[n] "n"(0));
  asm volatile("v_not_b32 %0, %0" : "+v"(x)); // bug: load_not_waited_for wait
}
CASE(count_off_by_one) {
  int x, y;
  asm volatile(LOAD " %0, %2, off\n" LOAD " %1, %2, off offset:4\n" WAIT_VM : "=&v"(x), "=&v"(y) : "v"(a + t), [n] "n"(1));
  asm volatile("v_not_b32 %0, %0" : "+v"(Bug ? y : x)); // bug: count_off_by_one wait
  asm volatile(WAIT_VM ::"v"(x), "v"(y), [n] "n"(0));
}
CASE(wrong_counter) {
  __shared__ int s[256];
  int x;
  s[t] = t;
  asm volatile(DS_LOAD " %0, %1" : "=v"(x) : "v"((int)(long)&s[t]) : "memory");
  Bug ? ({ asm volatile(WAIT_VM ::[n] "n"(0)); }) : ({ asm volatile(WAIT_DS ::[n] "n"(0)); });
  asm volatile("v_not_b32 %0, %0" : "+v"(x)); // bug: wrong_counter wait
}
CASE(scalar_loads_are_not_in_order) {
  int x, y;
  asm volatile(S_LOAD " %0, %2, 0\n" S_LOAD " %1, %2, 4\n" WAIT_KM : "=&s"(x), "=&s"(y) : "s"(a), [n] "n"(Bug ? 1 : 0));
  asm volatile("s_not_b32 %0, %0" : "+s"(x) : : "scc"); // bug: scalar_loads_are_not_in_order wait
  asm volatile(WAIT_KM ::"s"(y), [n] "n"(0));
}

typedef float float4 __attribute__((ext_vector_type(4)));
typedef float float8 __attribute__((ext_vector_type(8)));

CASE(mfma_result_read_early) {
#if defined(__gfx90a__) || defined(__gfx9_4_generic__)
  asm volatile("s_nop 2\nv_mfma_f32_16x16x4f32 v[40:43], %0, %0, 0\ns_nop %1" ::"v"(1.0f), "n"(Bug ? 7 : 10) : "v40", "v41", "v42", "v43");
  asm volatile("v_add_f32 v40, v41, v41" ::: "v40"); // bug: mfma_result_read_early hazard gfx90a gfx942
#endif
}
CASE(dpp_after_write) {
#ifdef __GFX9__
  asm volatile("v_not_b32 %0, %0\ns_nop %1\nv_mov_b32_dpp %0, %0 row_shr:1" : "+v"(t) : "n"(Bug ? 0 : 1)); // bug: dpp_after_write hazard gfx90a gfx942
#endif
}
CASE(lane_select_after_write) {
#ifdef __GFX9__
  int x;
  asm volatile("s_nop 1\nv_readfirstlane_b32 %0, %1\ns_nop %2\nv_readlane_b32 %0, %1, %0" : "=&s"(x) : "v"(t), "n"(Bug ? 2 : 3)); // bug: lane_select_after_write hazard gfx90a gfx942
#endif
}
CASE(wmma_feeds_wmma) {
#if defined(__GFX11__)
#define WMMA(d, a) "v_wmma_f32_16x16x16_f16 " d ", " a ", " a ", 0\n"
  float8 x = {}, y, z;
  asm volatile(WMMA("%0", "%2") ".if %3\nv_nop\n.endif\n" WMMA("%1", "%0") : "=&v"(y), "=&v"(z) : "v"(x), "n"(Bug ? 0 : 1)); // bug: wmma_feeds_wmma hazard gfx1100
#endif
}

// ---- coherence

CASE(poll_through_cache) {
  if (i == 256) {
    for (int k = 0; k < 50; k++) load((volatile int *)a, AGENT);
    store(b, 1, AGENT);
  }
  if (i == 0)
    while (!(Bug ? b[opaque(0)] : load(b, AGENT))) keep(); // bug: poll_through_cache coherence
}

// ---- barrier

CASE(barrier_in_a_branch) {
  if (t % 2 == 0 || !Bug) sync(); // bug: barrier_in_a_branch barrier
  if (i < n) b[i] = 1;
}
CASE(wave_skips_barrier) {
  if (t < 128 || !Bug) sync(); // bug: wave_skips_barrier barrier
  if (i < n) b[i] = 1;
}
CASE(two_barriers) {
  if (t < 128) {
    a[g * 128 + t] = 1;
    if (Bug) sync(), opaque(1); // bug: two_barriers barrier
  } else {
    b[g * 128 + t - 128] = 2;
    if (Bug) sync(), pause();
  }
  if (!Bug) sync();
}
CASE(uneven_trip_counts) {
  for (int k = Bug ? t : 0; k < n; k += 256) sync(); // bug: uneven_trip_counts barrier
  if (i < n) b[i] = 1;
}
CASE(early_return_is_fine) {
  __shared__ int s[256];
  if (i < 900) {
    s[t] = t;
    sync(); // bug: early_return_is_fine barrier
    a[i] = s[t / 2];
  }
  if (Bug && i < n) b[i] = 1;
}

// ---- for the tests that race queues against each other

extern "C" __global__ void produce(int *to, int value) {
  to[__builtin_amdgcn_workitem_id_x()] = value; // line: produce
}
extern "C" __global__ void consume(int *to, const int *from) {
  to[__builtin_amdgcn_workitem_id_x()] = from[__builtin_amdgcn_workitem_id_x()] + 1; // line: consume
}
extern "C" __global__ void send(int *data, int *flag, int wide) {
  *data = 42; // line: send
  wide ? fence(RELEASE, "") : fence(RELEASE, "agent");
  store(flag, 1, __MEMORY_SCOPE_SYSTEM);
}
extern "C" __global__ void receive(int *data, int *flag, int *to) {
  while (!load(flag, __MEMORY_SCOPE_SYSTEM)) pause();
  fence(ACQUIRE, "");
  *to = *data;
}

typedef int Line __attribute__((ext_vector_type(2))); // data and its flag
extern "C" __global__ void send_line(Line *line) {
  *line = Line{42, 1}; // line: send_line
}
extern "C" __global__ void receive_line(Line *line, int *to) {
  Line seen;
  do {
    asm volatile("" ::: "memory");
    seen = __builtin_nontemporal_load(line);
  } while (!seen.y);
  *to = seen.x;
}

// ---- for the tests of kinds of memory

extern "C" __global__ void add_one(float *sum) {
  [[clang::atomic(ignore_denormal_mode)]] { add(sum, 1.0f); } // line: add_one
}
extern "C" __global__ void flip(int *word) {
  __scoped_atomic_fetch_xor(word, 1, __ATOMIC_RELAXED, AGENT); // line: flip
}
