#include "once.h"
#include "once.h"
#ifdef __CUDACC__
#include <cuda.h>
#endif
#define NAME "guarded.h"
#if __has_include("guarded.h")
#include NAME
#endif
kernel void k(global float *a) { a[0] = ONCE + GUARDED; }
