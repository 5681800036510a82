/* Runs the bytecode. */

#include "calculator.h"

enum { DEPTH = 64 };

struct stack {
  long values[DEPTH];
  int count;
};

static void push(struct stack *stack, long value) {
  if (stack->count == DEPTH)
    fail("the expression is too deep");
  stack->values[stack->count++] = value;
}

static long pop(struct stack *stack) {
  if (stack->count == 0)
    fail("the stack is empty");
  return stack->values[--stack->count];
}

static long nonzero(long divisor) {
  if (divisor == 0)
    fail("division by zero");
  return divisor;
}

long execute(const struct code *code) {
  struct stack stack;
  stack.count = 0;
  for (unsigned long at = 0; at < code->length; at++) {
    long right;
    switch (code->bytes[at]) {
    case PUSH:
      push(&stack, code->bytes[at + 1] << 8 | code->bytes[at + 2]);
      at += 2;
      break;
    case NEGATE:
      push(&stack, -pop(&stack));
      break;
    case ADD:
      right = pop(&stack);
      push(&stack, pop(&stack) + right);
      break;
    case SUBTRACT:
      right = pop(&stack);
      push(&stack, pop(&stack) - right);
      break;
    case MULTIPLY:
      right = pop(&stack);
      push(&stack, pop(&stack) * right);
      break;
    case DIVIDE:
      right = nonzero(pop(&stack));
      push(&stack, pop(&stack) / right);
      break;
    case REMAINDER:
      right = nonzero(pop(&stack));
      push(&stack, pop(&stack) % right);
      break;
    }
  }
  return pop(&stack);
}
