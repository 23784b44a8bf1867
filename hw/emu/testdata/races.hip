// Bugs that depend on the schedule. Each is the kernel NAME, and its corrected twin NAME_fixed. All take a
// zeroed buffer of 8 KiB, and on seed 0 most give the answer that their author had in mind.
#include "prelude.h"

#define TWINS(name, block)                                \
  template <bool fixed> DEVICE void name##_(uint *data);  \
  KERNEL(block) name(uint *data) { name##_<false>(data); } \
  KERNEL(block) name##_fixed(uint *data) { name##_<true>(data); } \
  template <bool fixed> DEVICE void name##_(uint *data)

DEVICE uint work(uint x, uint steps) {
#pragma nounroll
  for (uint i = 0; i < steps; i++) x = x * 1664525 + i;
  return x;
}

// Keeps the compiler from merging or moving memory accesses, and orders nothing on the GPU.
DEVICE void keepOrder() { asm volatile("" ::: "memory"); }

// The first wave fills a table that all waves read. One workgroup.
TWINS(missing_barrier, 256) {
  SHARED uint table[64];
  if (ITEM < 64) table[ITEM] = ITEM * 3;
  if (fixed) barrier();
  keepOrder();
  data[ITEM] = table[ITEM % 64];
}

// The same, but the readers first work long enough that the table is nearly always there.
TWINS(missing_barrier_after_work, 256) {
  SHARED uint table[64];
  if (ITEM < 64) table[ITEM] = ITEM * 3;
  uint x = work(ITEM, 4000);
  if (fixed) barrier();
  keepOrder();
  data[ITEM] = x + table[ITEM % 64];
}

// A tile is overwritten while a slower wave may still have to read it.
TWINS(missing_second_barrier, 128) {
  SHARED uint tile[128];
  tile[ITEM] = ITEM;
  barrier();
  uint x = ITEM < 64 ? tile[ITEM + 64] : 0;
  if (fixed) barrier();
  keepOrder();
  tile[ITEM] = x;
  barrier();
  data[ITEM] = tile[127 - ITEM];
}

// Every wave reads a value that one work-item, or every one, then replaces, as rocSOLVER's kernels do.
TWINS(replaced_after_reading, 256) {
  SHARED uint pivot;
  if (ITEM == 0) pivot = 5;
  for (uint owner = 0; owner < 256; owner += 70) {
    barrier();
    uint next = work(pivot, 20);
    if (fixed) barrier();
    keepOrder();
    if (ITEM == owner) pivot = next;
    barrier();
    next = work(pivot, 20);
    if (fixed) barrier();
    keepOrder();
    pivot = next;
    barrier();
    next += work(data[0], 20);
    if (fixed) barrier();
    keepOrder();
    data[ITEM] = next;
  }
}

// Counters in LDS are cleared by one wave while the others already count.
TWINS(late_clear, 256) {
  SHARED uint total;
  if (ITEM == 0) total = 0;
  if (fixed) barrier();
  keepOrder();
  __hip_atomic_fetch_add(&total, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  barrier();
  data[0] = total;
}

// One lane of each wave adds to a sum in LDS, without an atomic.
TWINS(lost_update_in_lds, 256) {
  SHARED uint total;
  total = 0;
  barrier();
  if (ITEM % 64 == 0) {
    if (fixed) __hip_atomic_fetch_add(&total, ITEM + 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
    else total += ITEM + 1;
  }
  barrier();
  data[0] = total;
}

// One lane of each workgroup adds to a sum, without an atomic. Four workgroups.
TWINS(lost_update, 64) {
  if (ITEM != 0) return;
  if (fixed) ADD(data, GROUP + 1);
  else data[0] += GROUP + 1;
}

// A lock is tested and then taken, in two steps. Four workgroups.
TWINS(broken_lock, 64) {
  if (ITEM != 0) return;
  if (fixed) {
    while (__hip_atomic_exchange(data, 1, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT)) {}
  } else {
    for (uint i = 0; i < GROUP * 5; i++) LOAD(data + 2);
    while (LOAD(data)) {}
    STORE(data, 1);
  }
  STORE(data + 1, LOAD(data + 1) + 1);
  STORE(data, 0);
}

// Each workgroup takes its neighbour's result to be ready. Four workgroups.
TWINS(assumed_block_order, 64) {
  if (ITEM != 0) return;
  if (!fixed) {
    data[GROUP + 1] = data[GROUP] + 1;
    return;
  }
  while (LOAD(data + GROUP) != GROUP) {}
  STORE(data + GROUP + 1, GROUP + 1);
}

// The last of 400 workgroups takes the first to have ended long ago.
TWINS(assumed_first_block_done, 64) {
  if (GROUP == 0) STORE(data, 42);
  if (GROUP != 399) return;
  while (fixed && LOAD(data) == 0) {}
  data[1] = LOAD(data);
}

// A flag is raised before the data that it announces is stored. Two workgroups.
TWINS(flag_before_data, 64) {
  if (GROUP == 0) {
    if (fixed) STORE(data + 1, 42);
    STORE(data, 1);
    if (!fixed) STORE(data + 1, 42);
  } else {
    while (LOAD(data) == 0) {}
    for (uint i = 0; i < 2; i++) LOAD(data + 3);
    data[2] = LOAD(data + 1);
  }
}

// Results are appended in the order of arrival, and taken to be in the order of workgroups. Four workgroups.
TWINS(assumed_ticket_order, 64) {
  if (ITEM != 0) return;
  uint ticket = ADD(data, 1);
  data[1 + (fixed ? GROUP : ticket)] = GROUP * 7;
}

// For the bugs between queues.
KERNEL(64) produce(uint *data) { data[ITEM] = work(ITEM, 10); }

KERNEL(64) consume(uint *data) { data[64 + ITEM] = data[ITEM] + 1; }
