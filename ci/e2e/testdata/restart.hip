// Starts ROCr three times in one process, each time with a queue, and prints "ok".
#include "check.h"

#include <hsa/hsa.h>

static hsa_status_t useQueue(hsa_agent_t agent, void *gpus) {
  hsa_device_type_t type;
  CHECK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type) == HSA_STATUS_SUCCESS);
  if (type != HSA_DEVICE_TYPE_GPU) return HSA_STATUS_SUCCESS;
  hsa_queue_t *queue;
  hsa_signal_t done;
  CHECK(hsa_queue_create(agent, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue) == HSA_STATUS_SUCCESS);
  CHECK(hsa_signal_create(1, 0, nullptr, &done) == HSA_STATUS_SUCCESS);
  hsa_barrier_and_packet_t barrier = {};
  barrier.header = HSA_PACKET_TYPE_BARRIER_AND << HSA_PACKET_HEADER_TYPE;
  barrier.completion_signal = done;
  *static_cast<hsa_barrier_and_packet_t *>(queue->base_address) = barrier;
  hsa_signal_store_screlease(queue->doorbell_signal, hsa_queue_add_write_index_screlease(queue, 1));
  CHECK(hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED) == 0);
  CHECK(hsa_signal_destroy(done) == HSA_STATUS_SUCCESS && hsa_queue_destroy(queue) == HSA_STATUS_SUCCESS);
  ++*static_cast<int *>(gpus);
  return HSA_STATUS_SUCCESS;
}

int main() {
  for (int start = 0; start < 3; start++) {
    int gpus = 0;
    CHECK(hsa_init() == HSA_STATUS_SUCCESS);
    CHECK(hsa_iterate_agents(useQueue, &gpus) == HSA_STATUS_SUCCESS && gpus > 0);
    CHECK(hsa_shut_down() == HSA_STATUS_SUCCESS);
  }
  std::puts("ok");
}
