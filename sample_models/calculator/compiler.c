/* From text to bytecode, by recursive descent. */

#include "calculator.h"

struct parser {
  const char *next;
  struct code *code;
};

static void sum(struct parser *parser);

static void emit(struct code *code, unsigned char byte) {
  if (code->length == code->capacity)
    grow(code);
  code->bytes[code->length++] = byte;
}

static int is_digit(char letter) { return letter >= '0' && letter <= '9'; }

static char peek(struct parser *parser) {
  while (*parser->next == ' ')
    parser->next++;
  return *parser->next;
}

static int accept(struct parser *parser, char wanted) {
  if (peek(parser) != wanted)
    return 0;
  parser->next++;
  return 1;
}

static void number(struct parser *parser) {
  unsigned value = 0;
  if (!is_digit(peek(parser)))
    fail("expected a number");
  while (is_digit(*parser->next)) {
    value = 10 * value + (*parser->next++ - '0');
    if (value > 0xffff)
      fail("a number is above 65535");
  }
  emit(parser->code, PUSH);
  emit(parser->code, value >> 8);
  emit(parser->code, value);
}

static void factor(struct parser *parser) {
  if (accept(parser, '-')) {
    factor(parser);
    emit(parser->code, NEGATE);
  } else if (accept(parser, '(')) {
    sum(parser);
    if (!accept(parser, ')'))
      fail("expected )");
  } else {
    number(parser);
  }
}

static void product(struct parser *parser) {
  factor(parser);
  for (;;) {
    if (accept(parser, '*')) {
      factor(parser);
      emit(parser->code, MULTIPLY);
    } else if (accept(parser, '/')) {
      factor(parser);
      emit(parser->code, DIVIDE);
    } else if (accept(parser, '%')) {
      factor(parser);
      emit(parser->code, REMAINDER);
    } else {
      return;
    }
  }
}

static void sum(struct parser *parser) {
  product(parser);
  for (;;) {
    if (accept(parser, '+')) {
      product(parser);
      emit(parser->code, ADD);
    } else if (accept(parser, '-')) {
      product(parser);
      emit(parser->code, SUBTRACT);
    } else {
      return;
    }
  }
}

void compile(const char *text, struct code *code) {
  struct parser parser = {text, code};
  sum(&parser);
  if (peek(&parser))
    fail("expected an operator");
}
