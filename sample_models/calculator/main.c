/* Prints the value of each argument. */

#include <stdio.h>
#include <stdlib.h>

#include "calculator.h"

void fail(const char *why) {
  fprintf(stderr, "calculator: %s\n", why);
  exit(1);
}

void grow(struct code *code) {
  code->capacity = 2 * code->capacity + 16;
  code->bytes = realloc(code->bytes, code->capacity);
  if (!code->bytes)
    fail("out of memory");
}

int main(int count, char **arguments) {
  for (int i = 1; i < count; i++) {
    struct code code = {0};
    compile(arguments[i], &code);
    printf("%ld\n", execute(&code));
    free(code.bytes);
  }
}
