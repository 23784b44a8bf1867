#define KERNEL extern "C" __global__ void

static __device__ unsigned item() { return blockIdx.x * blockDim.x + threadIdx.x; }

__managed__ unsigned total = 5;
__managed__ unsigned table[100] = {1, 2, 3};

KERNEL tabulate() { atomicAdd_system(&total, table[item()] *= 2); }

struct Node {
  Node *next;
  uint64_t value;
};

KERNEL walk(Node *node, uint64_t *sum) {
  for (; node; node = node->next) *sum += node->value++;
}

// Counts in the first word, and in each even byte after the second.
KERNEL count(unsigned *words, unsigned times) {
  for (unsigned i = 0; i < times; i++) {
    ((unsigned char *)&words[2])[2 * item()]++;
    atomicAdd_system(words, 1u);
  }
}

// A message has a field of each size that one access moves.
struct Message {
  unsigned turn, word;
  unsigned short half;
  unsigned char byte;
  alignas(16) unsigned wide __attribute__((ext_vector_type(4)));
};

// Adds 1 to each field in every odd turn. The host has the even turns.
KERNEL answer(Message *m, unsigned turns) {
  for (unsigned turn = 1; turn < turns; turn += 2) {
    while (__hip_atomic_load(&m->turn, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) != turn) {
    }
    m->word++;
    m->half++;
    m->byte++;
    m->wide += 1;
    __hip_atomic_store(&m->turn, turn + 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  }
}

// Every eighth array is too large for a slab.
static __device__ unsigned length() { return item() % 8 == 0 ? 2000 + item() : 1 + item(); }

KERNEL make_arrays(unsigned **arrays) {
  unsigned *array = arrays[item()] = new unsigned[length()];
  for (unsigned i = 0; i < length(); i++) array[i] = item() + i;
}

// Replaces each array by its sum.
KERNEL sum_arrays(uint64_t *arrays) {
  unsigned *array = (unsigned *)arrays[item()];
  uint64_t sum = 0;
  for (unsigned i = 0; i < length(); i++) sum += array[i];
  delete[] array;
  arrays[item()] = sum;
}

KERNEL try_malloc(uint64_t size, uint64_t *address) {
  void *memory = malloc(size);
  *address = uint64_t(memory);
  free(memory);
}
