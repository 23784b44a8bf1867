// malloc, free, new and delete on the device. Small blocks are cut from slabs, and kept for reuse by their size. Slabs and
// large blocks come from the host. A block must be freed by code that was compiled with this header.
#pragma once
#include "hostcall.h"

namespace __pumice {

constexpr uint64_t slab_shift = 21, slab_size = 1 << slab_shift, largest_block = 2048;

// A block's address is a multiple of 32, so its payload never starts a page, as memory from the host does.
struct Block {
  uint64_t next, order;
};

// It lies at the end of the heap's 128 KiB, beyond what AMD's allocator uses, and starts as zeros.
struct Heap {
  uint64_t cursor;     // the slab's number, above 32 bits that count its bytes that are taken
  uint64_t vacant[12]; // stacks of blocks, by the logarithm of their size: an address over 32, under a count of its uses
};

PUMICE_INLINE Heap *heap() { return (Heap *)(hidden_argument<char>(12) + (127 << 10)); }

PUMICE_INLINE uint64_t ask_for_memory(uint64_t freed, uint64_t size) {
  uint64_t words[8] = {freed, size};
  return call_host(3, words);
}

// The lane that finds the slab full gets the next, and those after it wait.
PUMICE_INLINE uint64_t cut_block(uint64_t size) {
  for (uint64_t *cursor = &heap()->cursor;;) {
    uint64_t found = __scoped_atomic_fetch_add(cursor, size, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE);
    uint64_t slab = found >> 32 << slab_shift, taken = unsigned(found) + (slab ? 0 : slab_size);
    if (taken + size <= slab_size) return slab + taken;
    if (taken <= slab_size) {
      slab = ask_for_memory(0, slab_size);
      __scoped_atomic_store_n(cursor, slab ? slab >> slab_shift << 32 | size : 0, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);
      return slab;
    }
    for (uint64_t now = found + 1; now >> 32 == found >> 32 && now > found; now = load(cursor)) __builtin_amdgcn_s_sleep(32);
  }
}

constexpr uint64_t use = 1ull << 43;

PUMICE_INLINE Block *block_of(uint64_t entry) { return (Block *)(entry % use * 32); }

static inline __device__ __attribute__((noinline)) uint64_t allocate(uint64_t size) {
  if (size > largest_block - sizeof(Block)) return ask_for_memory(0, size);
  uint64_t order = 64 - __builtin_clzll(size + sizeof(Block) - 1), *stack = &heap()->vacant[order], entry = load(stack);
  while (entry && !swap_if(stack, entry, load(&block_of(entry)->next))) {}
  Block *block = entry ? block_of(entry) : (Block *)cut_block(1 << order);
  if (!block) return 0;
  block->order = entry / use * use + order;
  return uint64_t(block + 1);
}

static inline __device__ __attribute__((noinline)) uint64_t release(uint64_t address) {
  if (address % 4096 == 0) return ask_for_memory(address, 0);
  Block *block = (Block *)address - 1;
  uint64_t order = block->order % use, uses = block->order - order + use;
  push(&heap()->vacant[order], &block->next, uses + uint64_t(block) / 32);
  return 0;
}

} // namespace __pumice

static inline __device__ void *malloc(size_t size) {
  return size == 0 ? nullptr : (void *)__pumice::in_turn([=] { return __pumice::allocate(size); });
}

static inline __device__ void free(void *memory) {
  if (memory) __pumice::in_turn([=] { return __pumice::release(uint64_t(memory)); });
}

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Winline-new-delete"
inline __device__ void *operator new(size_t size) { return malloc(size ? size : 1); }
inline __device__ void *operator new[](size_t size) { return malloc(size ? size : 1); }
inline __device__ void operator delete(void *memory) noexcept { free(memory); }
inline __device__ void operator delete[](void *memory) noexcept { free(memory); }
inline __device__ void operator delete(void *memory, size_t) noexcept { free(memory); }
inline __device__ void operator delete[](void *memory, size_t) noexcept { free(memory); }
inline __device__ void *operator new(size_t, void *place) noexcept { return place; }
inline __device__ void *operator new[](size_t, void *place) noexcept { return place; }
inline __device__ void operator delete(void *, void *) noexcept {}
inline __device__ void operator delete[](void *, void *) noexcept {}
#pragma clang diagnostic pop
