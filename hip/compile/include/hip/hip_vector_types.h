// The vector types are part of the runtime's header.
#include "hip_runtime.h"
