/* Constant arguments let most of a callee fold away, and a last call lets all of it go. */

enum operation { ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER };

static long apply(enum operation operation, long left, long right) {
  long result = 1;
  switch (operation) {
  case ADD: return left + right;
  case SUBTRACT: return left - right;
  case MULTIPLY: return left * right;
  case DIVIDE: return right ? left / right : 0;
  case POWER:
    while (right-- > 0)
      result *= left;
  }
  return result;
}

static long checksum(const long *values, int count) {
  long sum = 0;
  for (int i = 0; i < count; i++)
    sum = sum * 31 + (values[i] ^ (values[i] >> 7));
  return sum;
}

long area(long width, long height) { return apply(MULTIPLY, width, height); }

long mean(long left, long right) { return apply(DIVIDE, apply(ADD, left, right), 2); }

long evaluate(enum operation operation, long left, long right) { return apply(operation, left, right); }

long signed_total(const long *values, int count, long key) {
  return apply(POWER, checksum(values, count), key);
}
