// The device's half of the protocol by which a wave asks the host for a service. AMD's device library does this for a
// whole wave at once; here the lanes take turns. It needs code objects of version 5 or newer.
#pragma once

namespace __pumice {

struct Header {
  uint64_t next, lanes;
  unsigned service, busy;
};
struct Signal {
  int64_t kind, value;
  uint64_t *mailbox;
  unsigned event;
};
struct Buffer {
  Header *headers;
  uint64_t (*payloads)[64][8];
  Signal *doorbell;
  uint64_t free, ready, index_mask;
};

template <class T> PUMICE_INLINE T *hidden_argument(int index) {
  return ((T *const __attribute__((address_space(4))) *)__builtin_amdgcn_implicitarg_ptr())[index];
}

template <class T> PUMICE_INLINE T load(T *p) { return __scoped_atomic_load_n(p, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_SYSTEM); }

PUMICE_INLINE bool swap_if(uint64_t *p, uint64_t &old, uint64_t value) {
  return __scoped_atomic_compare_exchange_n(p, &old, value, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_SYSTEM);
}

// push puts an entry, whose link is at next, on a stack.
PUMICE_INLINE void push(uint64_t *stack, uint64_t *next, uint64_t entry) {
  uint64_t top = load(stack);
  do __scoped_atomic_store_n(next, top, __ATOMIC_RELAXED, __MEMORY_SCOPE_SYSTEM);
  while (!swap_if(stack, top, entry));
}

// in_turn runs work for one active lane after another, so that it may wait for other waves.
template <class Work> PUMICE_INLINE uint64_t in_turn(Work work) {
  uint64_t answer = 0;
  for (uint64_t waiting = __ballot(1); waiting; waiting &= waiting - 1) {
    if (__lane_id() == __builtin_ctzll(waiting)) answer = work();
    __builtin_amdgcn_wave_barrier();
  }
  return answer;
}

// call_host is for one lane. It sends eight words, and gives the first word of the answer.
PUMICE_INLINE uint64_t call_host(unsigned service, const uint64_t *words) {
  Buffer *buffer = hidden_argument<Buffer>(10);
  uint64_t mask = buffer->index_mask, packet = load(&buffer->free);
  while (!swap_if(&buffer->free, packet, load(&buffer->headers[packet & mask].next))) {}
  Header *header = &buffer->headers[packet & mask];
  uint64_t *payload = buffer->payloads[packet & mask][__lane_id()];
  header->lanes = 1ull << __lane_id(), header->service = service, header->busy = 1;
  for (int i = 0; i < 8; i++) payload[i] = words[i];
  push(&buffer->ready, &header->next, packet);

  Signal *doorbell = buffer->doorbell;
  atomicAdd_system(&doorbell->value, 1);
  __scoped_atomic_store_n(doorbell->mailbox, doorbell->event, __ATOMIC_RELEASE, __MEMORY_SCOPE_SYSTEM);
  __builtin_amdgcn_s_sendmsg(1, __builtin_amdgcn_readfirstlane(doorbell->event) & 0xffffff);
  while (load(&header->busy)) __builtin_amdgcn_s_sleep(8);

  uint64_t answer = payload[0];
  push(&buffer->free, &header->next, packet + mask + 1);
  return answer;
}

} // namespace __pumice
