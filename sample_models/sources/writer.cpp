#include "digest.h"

void seal(const unsigned char *bytes, int count, unsigned *trailer) {
  *trailer = digest(bytes, count);
}
