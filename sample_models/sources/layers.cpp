// Thin C++ layers. Left as calls, they cost more than the code that they wrap.

void *allocate(unsigned long bytes);
void release(void *memory);

template <class T> class Stack {
public:
  ~Stack() { release(items); }
  bool empty() const { return size() == 0; }
  int size() const { return count; }
  T &top() { return at(size() - 1); }
  T pop() { return at(--count); }

  void push(T item) {
    if (size() == capacity)
      reserve(2 * capacity + 4);
    at(count++) = item;
  }

private:
  T &at(int index) { return items[index]; }

  void reserve(int wanted) {
    T *larger = static_cast<T *>(allocate(wanted * sizeof(T)));
    for (int i = 0; i < size(); ++i)
      larger[i] = at(i);
    release(items);
    items = larger;
    capacity = wanted;
  }

  T *items = nullptr;
  int count = 0, capacity = 0;
};

int evaluate(const char *program) {
  Stack<int> stack;
  for (; *program; ++program) {
    if (*program == '+')
      stack.push(stack.pop() + stack.pop());
    else if (*program == 'd')
      stack.push(stack.top());
    else
      stack.push(*program - '0');
  }
  return stack.empty() ? 0 : stack.top();
}
