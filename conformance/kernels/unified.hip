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
