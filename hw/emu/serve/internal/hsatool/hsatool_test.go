package hsatool

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pumice-gpu/pumice/internal/testenv"
)

func TestLibraryAgreesWithROCrsHeaders(t *testing.T) {
	source, err := os.ReadFile("../native/src/tool.c")
	require.NoError(t, err)
	header, err := os.ReadFile("../native/src/note.h")
	require.NoError(t, err)
	assert.Contains(t, string(header), fmt.Sprintf("NOTE_REQUEST = %#x ", uint32(Request)))
	assert.EqualValues(t, unsafe.Sizeof(Note{}), Request.Size())

	check := filepath.Join(t.TempDir(), "check.cc")
	require.NoError(t, os.WriteFile(check, append(regexp.MustCompile(`(?s)enum \{.*?\};`).Find(source), `
#define AMD_INTERNAL_BUILD
#include <cstddef>
#include "amd_hsa_signal.h"
#include "hsa_api_trace.h"
#include "hsa_ven_amd_loader.h"
#define AT(place, table, field) static_assert(8 * place == offsetof(table, field), #field)
AT(CORE_TABLE, HsaApiTable, core_);
AT(EXTENSION_TABLE, HsaApiTable, amd_ext_);
AT(GET_EXTENSION, CoreApiTable, hsa_system_get_major_extension_table_fn);
AT(FREEZE, CoreApiTable, hsa_executable_freeze_fn);
AT(ISA_FROM_NAME, CoreApiTable, hsa_isa_from_name_fn);
AT(WAIT_RELAXED, CoreApiTable, hsa_signal_wait_relaxed_fn);
AT(WAIT_ACQUIRE, CoreApiTable, hsa_signal_wait_scacquire_fn);
AT(ADD_RELAXED, CoreApiTable, hsa_queue_add_write_index_relaxed_fn);
AT(ADD_RELEASE, CoreApiTable, hsa_queue_add_write_index_screlease_fn);
AT(SIGNAL_CREATE, CoreApiTable, hsa_signal_create_fn);
AT(SIGNAL_DESTROY, CoreApiTable, hsa_signal_destroy_fn);
AT(LOAD_RELAXED, CoreApiTable, hsa_signal_load_relaxed_fn);
AT(LOAD_ACQUIRE, CoreApiTable, hsa_signal_load_scacquire_fn);
AT(GROUP_CREATE, CoreApiTable, hsa_signal_group_create_fn);
AT(ASYNC_HANDLER, AmdExtTable, hsa_amd_signal_async_handler_fn);
AT(WAIT_ANY, AmdExtTable, hsa_amd_signal_wait_any_fn);
constexpr int shift = HSA_AMD_EXT_API_TABLE_MAJOR_VERSION > 1 ? INSERTED : 0;
static_assert(shift || sizeof(AmdExtTable) == 8 * OLD_TABLE_SIZE, "the old table's size");
AT((AMD_SIGNAL_CREATE + shift), AmdExtTable, hsa_amd_signal_create_fn);
AT((LOCK + shift), AmdExtTable, hsa_amd_memory_lock_fn);
AT((UNLOCK + shift), AmdExtTable, hsa_amd_memory_unlock_fn);
AT((LOCK_TO_POOL + shift), AmdExtTable, hsa_amd_memory_lock_to_pool_fn);
AT((VALUE_POINTER + shift), AmdExtTable, hsa_amd_signal_value_pointer_fn);
AT((SET_ATTRIBUTES + shift), AmdExtTable, hsa_amd_svm_attributes_set_fn);
AT(POOL_ALLOCATE, AmdExtTable, hsa_amd_memory_pool_allocate_fn);
AT(POOL_FREE, AmdExtTable, hsa_amd_memory_pool_free_fn);
#if HSA_AMD_EXT_API_TABLE_MAJOR_VERSION > 1
AT(COPY, AmdExtTable, hsa_amd_memory_async_copy_fn);
AT(COPY_ON_ENGINE, AmdExtTable, hsa_amd_memory_async_copy_on_engine_fn);
AT(COPY_RECT, AmdExtTable, hsa_amd_memory_async_copy_rect_fn);
#endif
AT(EACH_CODE, hsa_ven_amd_loader_1_01_pfn_t, hsa_ven_amd_loader_executable_iterate_loaded_code_objects);
AT(CODE_INFO, hsa_ven_amd_loader_1_01_pfn_t, hsa_ven_amd_loader_loaded_code_object_get_info);
#define IS(ours, theirs) static_assert(int(ours) == int(theirs), #theirs)
AT(VALUE, amd_signal_t, value);
AT(MAILBOX, amd_signal_t, event_mailbox_ptr);
IS(ACCESSIBLE, HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE);
IS(EQUAL, HSA_SIGNAL_CONDITION_EQ);
IS(UNEQUAL, HSA_SIGNAL_CONDITION_NE);
IS(LESS, HSA_SIGNAL_CONDITION_LT);
IS(WAIT_BLOCKED, HSA_WAIT_STATE_BLOCKED);
IS(LOADER_EXTENSION, HSA_EXTENSION_AMD_LOADER);
IS(INFO_MEMORY_BASE, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_BASE);
IS(INFO_MEMORY_SIZE, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_SIZE);
IS(INFO_LOAD_BASE, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE);
`...), 0o644))
	for _, headers := range []string{testenv.File(t, "/usr/include/hsa"), testenv.Installed(t, "rocm63/include/hsa")} {
		testenv.Run(t, testenv.Tool(t, "g++"), "-fsyntax-only", "-I", headers, check)
	}
}

func TestEnableKeepsOtherTools(t *testing.T) {
	assert.Contains(t, Enable([]string{"HSA_TOOLS_LIB=a.so"}), "HSA_TOOLS_LIB=a.so "+Path)
	assert.Contains(t, Enable(nil), "HSA_TOOLS_LIB="+Path)
}
