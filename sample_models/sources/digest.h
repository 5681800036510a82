// Each file that calls this gets a copy of it, and the linker keeps one.

inline unsigned digest(const unsigned char *bytes, int count) {
  unsigned low = 1, high = 0;
  for (int i = 0; i < count; i++) {
    low = (low + bytes[i]) % 65521;
    high = (high + low) % 65521;
  }
  unsigned mixed = high << 16 | low;
  mixed = (mixed ^ mixed >> 16) * 0x45d9f3b;
  mixed = (mixed ^ mixed >> 13) * 0x2c1b3c6d;
  return mixed ^ mixed >> 16;
}
