// The struct of each type that only stores values. FORMAT and WIDTH come from its row.

//@ own __FORMAT
struct __FORMAT {
  static constexpr int width = WIDTH;
  uint8_t bits;
};
