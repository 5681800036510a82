/* A small helper with many callers. Each copy looks cheap, and together they cost dearly. */

struct buffer {
  unsigned char *bytes;
  unsigned long length, capacity;
};

void grow(struct buffer *out);

static void put(struct buffer *out, unsigned char byte) {
  if (out->length == out->capacity)
    grow(out);
  out->bytes[out->length++] = byte;
}

static void put_pair(struct buffer *out, unsigned value) {
  put(out, value >> 8);
  put(out, value);
}

static int fits_a_byte(unsigned value) { return value < 256; }

void emit_load(struct buffer *out, unsigned slot, unsigned value) {
  put(out, fits_a_byte(value) ? 1 : 2);
  put(out, slot);
  if (fits_a_byte(value))
    put(out, value);
  else
    put_pair(out, value);
}

void emit_jump(struct buffer *out, unsigned target) {
  put(out, 3);
  put_pair(out, target);
}

void emit_call(struct buffer *out, unsigned function, unsigned arguments) {
  put(out, 4);
  put_pair(out, function);
  put(out, arguments);
}
