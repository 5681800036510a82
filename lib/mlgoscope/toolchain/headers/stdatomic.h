/* GCC never reads the C library's stdatomic.h, but clang does, and newlib's forgets these types. */
#include <stdint.h>
#include_next <stdatomic.h>
