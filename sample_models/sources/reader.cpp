#include "digest.h"

bool is_intact(const unsigned char *bytes, int count, unsigned expected) {
  return digest(bytes, count) == expected;
}
