package kfd

import "structs"

// DRMSyncCreateArgs is struct drm_syncobj_create.
type DRMSyncCreateArgs struct {
	_             structs.HostLayout
	Handle, Flags uint32
}

// DRMSyncDestroyArgs is struct drm_syncobj_destroy.
type DRMSyncDestroyArgs struct {
	_           structs.HostLayout
	Handle, Pad uint32
}

// DRMSyncFileArgs is struct drm_syncobj_handle.
type DRMSyncFileArgs struct {
	_             structs.HostLayout
	Handle, Flags uint32
	FD            int32
	Pad           uint32
	Point         uint64
}

// DRMSyncTransferArgs is struct drm_syncobj_transfer.
type DRMSyncTransferArgs struct {
	_                    structs.HostLayout
	SrcHandle, DstHandle uint32
	SrcPoint, DstPoint   uint64
	Flags, Pad           uint32
}

// DRMSyncWaitArgs is struct drm_syncobj_wait.
type DRMSyncWaitArgs struct {
	_                    structs.HostLayout
	Handles              Pointer
	Until                int64  `c:"timeout_nsec"` // of CLOCK_MONOTONIC
	Count                uint32 `c:"count_handles"`
	Flags, FirstSignaled uint32
	_                    [3]uint32
}

// DRMSyncTimelineWaitArgs is struct drm_syncobj_timeline_wait.
type DRMSyncTimelineWaitArgs struct {
	_                    structs.HostLayout
	Handles, Points      Pointer
	Until                int64  `c:"timeout_nsec"` // of CLOCK_MONOTONIC
	Count                uint32 `c:"count_handles"`
	Flags, FirstSignaled uint32
	_                    [3]uint32
}

// DRMSyncArrayArgs is struct drm_syncobj_array.
type DRMSyncArrayArgs struct {
	_       structs.HostLayout
	Handles Pointer
	Count   uint32 `c:"count_handles"`
	Pad     uint32
}

// DRMSyncTimelineArgs is struct drm_syncobj_timeline_array.
type DRMSyncTimelineArgs struct {
	_               structs.HostLayout
	Handles, Points Pointer
	Count           uint32 `c:"count_handles"`
	Flags           uint32
}

// The flags of the requests about sync objects.
const (
	SyncCreateSignaled = 1 // DRM_SYNCOBJ_CREATE_SIGNALED

	SyncFileOfFence = 1 // DRM_SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE
	SyncFileAtPoint = 2 // DRM_SYNCOBJ_HANDLE_TO_FD_FLAGS_TIMELINE

	SyncWaitAll       = 1 // DRM_SYNCOBJ_WAIT_FLAGS_WAIT_ALL
	SyncWaitForSubmit = 2 // DRM_SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT
	SyncWaitAvailable = 4 // DRM_SYNCOBJ_WAIT_FLAGS_WAIT_AVAILABLE
	SyncWaitDeadline  = 8 // DRM_SYNCOBJ_WAIT_FLAGS_WAIT_DEADLINE

	SyncQueryLastSubmitted = 1 // DRM_SYNCOBJ_QUERY_FLAGS_LAST_SUBMITTED
)
