// CUDA's vprintf, whose arguments lie in a buffer, each aligned to its own size.
#pragma once
#include <string.h>

#include "../probes.cuh"
#include "integers.cuh"

namespace __cpu::ptx {

NV_CALLED int print(const char* format, const char* arguments) {
  u64 offset = 0;
  int count = 0;
  while (const char* const start = strchr(format, '%')) {
    printf("%.*s", (int)(start - format), format);
    const u64 length = 1 + strspn(start + 1, "-+ #0123456789.hlz");
    char conversion[32] = {};
    const char kind = start[length];
    if (!kind || length + 2 > sizeof conversion) return -1;
    memcpy(conversion, start, length + 1);
    format = start + length + 1;
    if (kind == '%') {
      printf("%%");
      continue;
    }
    if (strchr("aAeEfFgG", kind)) {
      printf(conversion, nextParameter<double>(arguments, offset));
    } else if (!strchr("cdiouxXps", kind)) {
      return -1;
    } else if (strpbrk(conversion, "lzps")) {
      printf(conversion, nextParameter<u64>(arguments, offset));
    } else {
      printf(conversion, nextParameter<u32>(arguments, offset));
    }
    ++count;
  }
  printf("%s", format);
  return count;
}

}  // namespace __cpu::ptx
