#ifndef GUARDED
#define GUARDED 2
#endif
