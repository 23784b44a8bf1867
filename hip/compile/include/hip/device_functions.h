// HIP keeps this name for older programs.
#include "hip_runtime.h"
