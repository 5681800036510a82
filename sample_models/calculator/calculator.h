/* A calculator that compiles an expression to bytecode, and runs that on a stack. */

enum opcode { PUSH, NEGATE, ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER };

struct code {
  unsigned char *bytes;
  unsigned long length, capacity;
};

_Noreturn void fail(const char *why);
void grow(struct code *code);
void compile(const char *text, struct code *code);
long execute(const struct code *code);
